#include "mesh/interest.h"

#include <array>
#include <set>

namespace weir::mesh {
namespace {

constexpr std::size_t kBuckets = 128;
constexpr std::uint8_t kVersion = 1;

void append(std::string& value, const broker::Interest& interest) {
  ByteWriter out(value);
  if (value.empty()) out.fixed(kVersion);
  out.fixed(interest.away);
  out.text(interest.text);
}

}  // namespace

std::map<std::string, std::string> interest_entries(std::span<const broker::Interest> interest) {
  std::array<std::string, kBuckets> values;
  for (const broker::Interest& each : interest)
    append(values.at(std::hash<std::string>()(each.text) % kBuckets), each);
  std::map<std::string, std::string> entries;
  for (std::size_t i = 0; i < kBuckets; ++i) {
    std::string& value = values.at(i);
    if (value.size() > Log::kMaxRecordBytes) {
      // Too many to list, so this node takes everything and does its own matching.
      const std::vector<broker::Interest> listed = read_interest(std::exchange(value, {}));
      append(value, {"#"});
      for (const broker::Interest& each : listed) {
        const bool covered = !each.text.starts_with('$') || each.text.starts_with("$where/");
        if (!covered && value.size() + each.text.size() < Log::kMaxRecordBytes - 16) append(value, each);
      }
    }
    entries[fmt::format("{}{}", kInterestPrefix, i)] = std::move(value);
  }
  return entries;
}

std::vector<broker::Interest> read_interest(std::string_view value) {
  std::vector<broker::Interest> interest;
  ByteReader in(value);
  if (in.fixed<std::uint8_t>() != kVersion) return interest;
  while (!in.at_end()) {
    const bool away = in.fixed<bool>();
    if (const std::string_view text = in.text(); in.ok()) interest.push_back({std::string(text), away});
  }
  return interest;
}

std::string shares_of_this_node(const Network& network) {
  std::set<std::string> up;
  for (const Member& member : network.members()) {
    if (member.state == Member::State::kUp) up.insert(member.name);
  }
  std::map<std::string, std::pair<bool, std::string>> takers;
  for (const Entry& entry : network.entries(kInterestPrefix)) {
    if (!up.contains(entry.writer) || entry.value.find("$share/") == std::string::npos) continue;
    for (const broker::Interest& each : read_interest(entry.value)) {
      if (!each.text.starts_with("$share/")) continue;
      const std::pair candidate(each.away, entry.writer);
      auto& taker = takers.try_emplace(each.text, candidate).first->second;
      taker = std::min(taker, candidate);
    }
  }
  std::string shares;
  for (const auto& [text, taker] : takers) {
    if (taker.second == network.self().name) broker::add_share(shares, text);
  }
  return shares;
}

}  // namespace weir::mesh
