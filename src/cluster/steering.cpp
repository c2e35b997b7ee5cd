#include "cluster/steering.h"

namespace weir::cluster {
namespace {

Layout next_generation(const Layout& layout, std::string reason) {
  return {layout.generation + 1, layout.hosts, layout.hosts, std::move(reason)};
}

}  // namespace

void InputRates::review(const Inputs& inputs, Micros elapsed) {
  std::map<std::string, Rate> rates;
  for (const LogReader& reader : inputs.readers()) {
    const std::uint64_t bytes =
        reader.bytes_read - std::min(reader.bytes_read, rates_[reader.cursor.log].bytes);
    rates[reader.cursor.log] = {reader.bytes_read,
                                static_cast<double>(bytes) * kSecond / static_cast<double>(elapsed)};
  }
  rates_ = std::move(rates);
}

std::vector<InputStatus> InputRates::status(const Inputs& inputs) const {
  std::vector<InputStatus> all;
  for (const LogReader& reader : inputs.readers()) {
    const auto rate = rates_.find(reader.cursor.log);
    all.push_back({reader.cursor.log, reader.input.host, rate == rates_.end() ? 0 : rate->second.per_second,
                   reader.backlog()});
  }
  return all;
}

bool SummaryTrial::review(bool summarising, std::uint64_t row_bytes, std::uint64_t sent_bytes) {
  constexpr int kTrialReviews = 10, kRestReviews = 120;
  // Below this, what counts is that summaries travel in fewer objects.
  constexpr std::uint64_t kLeastExcess = std::uint64_t{4096} * kTrialReviews;
  if (resting_ > 0) return --resting_ == 0;
  if (!summarising) return true;
  row_bytes_ += row_bytes;
  sent_bytes_ += sent_bytes;
  if (++reviews_ < kTrialReviews) return true;
  resting_ = sent_bytes_ > row_bytes_ + kLeastExcess ? kRestReviews : 0;
  row_bytes_ = sent_bytes_ = reviews_ = 0;
  return resting_ == 0;
}

std::optional<Layout> widened(const Layout& layout, std::span<const mesh::Member> members) {
  const auto is_free = [&](const mesh::Member& member) {
    return member.state == mesh::Member::State::kUp && member.site.empty() &&
           std::ranges::count(layout.hosts, member.name, &Host::node) == 0;
  };
  const auto free = std::ranges::find_if(members, is_free);
  if (free == members.end()) return std::nullopt;
  Layout next = next_generation(
      layout, fmt::format("scaled out to {}, since its input stayed full", layout.hosts.size() + 1));
  next.hosts.push_back({free->name, free->site});
  return next;
}

Layout narrowed(const Layout& layout) {
  Layout next = next_generation(
      layout, fmt::format("scaled in to {}, since it was mostly idle", layout.hosts.size() - 1));
  next.hosts.pop_back();
  return next;
}

std::optional<Layout> moved(const Layout& layout, const Advice& advice,
                            std::span<const mesh::Member> members) {
  const auto host = std::ranges::find(members, advice.host, &mesh::Member::name);
  if (host == members.end() || host->state != mesh::Member::State::kUp) return std::nullopt;
  Layout next = next_generation(layout, advice.reason);
  next.hosts = {{host->name, host->site}};
  return next;
}

}  // namespace weir::cluster
