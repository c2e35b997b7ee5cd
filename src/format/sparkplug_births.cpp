#include "format/sparkplug_births.h"

#include "data/encoding.h"

namespace weir::format::sparkplug {
namespace {
constexpr std::size_t kBytesPerEntry = 128;  // About what the tree nodes take.
constexpr std::uint8_t kStoredVersion = 1;
}  // namespace

const Birth::Datatypes::value_type* Birth::find(const Metric& metric) const {
  if (!metric.name.empty()) {
    const auto named = datatypes.find(metric.name);
    return named == datatypes.end() ? nullptr : &*named;
  }
  const auto aliased = metric.alias ? aliases.find(*metric.alias) : aliases.end();
  return aliased == aliases.end() ? nullptr : aliased->second;
}

void Births::remember(const std::string& sender, std::span<const Metric> metrics) {
  if (const auto earlier = by_sender_.find(sender); earlier != by_sender_.end()) forget(earlier);
  const auto entry = by_sender_.try_emplace(sender).first;
  Birth& birth = entry->second;
  birth.serial = next_serial_++;
  for (const Metric& metric : metrics) {
    if (metric.name.empty()) continue;
    const auto [named, is_new] = birth.datatypes.insert_or_assign(std::string(metric.name), metric.datatype);
    if (is_new) birth.bytes += metric.name.size();
    if (metric.alias) birth.aliases[*metric.alias] = &*named;
  }
  birth.bytes += sender.size() + kBytesPerEntry * (2 + birth.datatypes.size()) +
                 kBytesPerEntry / 2 * birth.aliases.size();
  by_serial_.emplace(birth.serial, entry);
  bytes_ += birth.bytes;
  while (bytes_ > max_bytes_) forget(by_serial_.begin()->second);
}

Births::BySender::iterator Births::forget(BySender::iterator birth) {
  bytes_ -= birth->second.bytes;
  by_serial_.erase(birth->second.serial);
  return by_sender_.erase(birth);
}

void Births::forget_node(const std::string& node) {
  auto birth = by_sender_.lower_bound(node);
  while (birth != by_sender_.end() && birth->first.starts_with(node)) birth = forget(birth);
}

const Birth* Births::find(const std::string& sender) const {
  const auto birth = by_sender_.find(sender);
  return birth == by_sender_.end() ? nullptr : &birth->second;
}

void Births::save(ByteWriter& out) const {
  out.fixed(kStoredVersion);
  out.varint(by_serial_.size());
  for (const auto& [serial, entry] : by_serial_) {
    const Birth& birth = entry->second;
    out.text(entry->first);
    std::map<const Birth::Datatypes::value_type*, std::size_t> positions;
    out.varint(birth.datatypes.size());
    for (const auto& named : birth.datatypes) {
      positions.emplace(&named, positions.size());
      out.text(named.first);
      out.varint(named.second);
    }
    out.varint(birth.aliases.size());
    for (const auto& [alias, named] : birth.aliases) {
      out.varint(alias);
      out.varint(positions.at(named));
    }
  }
}

void Births::load(ByteReader& in) {
  forget_node("");
  if (in.fixed<std::uint8_t>() != kStoredVersion) return in.fail();
  for (std::size_t births = in.count(); births > 0 && in.ok(); --births) {
    const std::string sender(in.text());
    std::vector<Metric> metrics(in.count());
    for (Metric& metric : metrics) {
      metric.name = in.text();
      if (!is_utf8(metric.name)) return in.fail();
      metric.datatype = static_cast<std::uint32_t>(in.varint());
    }
    for (std::size_t aliases = in.count(); aliases > 0; --aliases) {
      const std::uint64_t alias = in.varint();
      const std::uint64_t position = in.varint();
      if (position >= metrics.size()) return in.fail();
      metrics.push_back(metrics[position]);
      metrics.back().alias = alias;
    }
    remember(sender, metrics);
  }
}

}  // namespace weir::format::sparkplug
