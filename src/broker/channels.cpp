#include "broker/channels.h"

#include <algorithm>

namespace weir::broker {
namespace {

bool overlap(std::string_view first, std::string_view second) {
  const auto is_wild = [](std::string_view filter) { return filter[0] == '+' || filter[0] == '#'; };
  if ((first[0] == '$' && is_wild(second)) || (second[0] == '$' && is_wild(first))) return false;
  mqtt::Levels left(first), right(second);
  while (!left.at_end() && !right.at_end()) {
    const std::string_view a = left.next(), b = right.next();
    if (a == "#" || b == "#") return true;
    if (a != b && a != "+" && b != "+") return false;
  }
  mqtt::Levels& longer = left.at_end() ? right : left;
  return longer.at_end() || longer.next() == "#";
}

}  // namespace

void Channels::configure(std::span<const ChannelSettings> configured) {
  std::vector<ChannelStatistics> fresh{all_[kDefaultChannel]};
  by_filter_ = std::make_unique<match::TopicTrie<ChannelId>>();
  for (const ChannelSettings& settings : configured) {
    for (const std::string& filter : settings.topics) {
      if (by_filter_->find(filter) == nullptr) (*by_filter_)[filter] = static_cast<ChannelId>(fresh.size());
    }
    const auto old = std::ranges::find_if(
        all_, [&](const ChannelStatistics& channel) { return channel.settings.name == settings.name; });
    fresh.push_back(old == all_.end() ? ChannelStatistics() : *old);
    fresh.back().settings = settings;
  }
  all_ = std::move(fresh);
}

ChannelId Channels::look_up(std::string_view topic) {
  ChannelId first = kDefaultChannel;
  by_filter_->for_filters_matching(topic, [&](ChannelId id) {
    if (first == kDefaultChannel || id < first) first = id;
  });
  return first;
}

Micros Channels::tightest_deadline(std::string_view filter) const {
  Micros tightest = kNever;
  for (const ChannelStatistics& channel : all_) {
    if (std::ranges::any_of(channel.settings.topics, [&](const auto& each) { return overlap(each, filter); }))
      tightest = std::min(tightest, channel.settings.deadline);
  }
  return tightest;
}

std::string Channels::layout() const {
  std::string bytes;
  ByteWriter out(bytes);
  for (const ChannelStatistics& channel : std::span(all_).subspan(1)) {
    out.varint(channel.settings.topics.size());
    for (const std::string& filter : channel.settings.topics) out.text(filter);
  }
  return bytes;
}

}  // namespace weir::broker
