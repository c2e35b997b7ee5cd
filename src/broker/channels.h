#pragma once

#include <span>

#include "broker/message.h"
#include "broker/statistics.h"
#include "match/topic_trie.h"

namespace weir::broker {

inline constexpr ChannelId kDefaultChannel = 0;

// Which channel a topic belongs to, and how each is doing. The configured ones are numbered from 1.
class Channels {
 public:
  // A channel that keeps its name keeps its counts.
  void configure(std::span<const ChannelSettings> configured);

  ChannelId of(std::string_view topic) { return all_.size() == 1 ? kDefaultChannel : look_up(topic); }
  // A queue can outlast its channel, and is then treated as the default's.
  ChannelStatistics& operator[](std::size_t id) { return all_[id < all_.size() ? id : kDefaultChannel]; }
  const ChannelSettings& settings(std::size_t id) const {
    return all_[id < all_.size() ? id : kDefaultChannel].settings;
  }
  const std::vector<ChannelStatistics>& all() const { return all_; }

  // The shortest deadline of a channel that may have topics which match `filter`; kNever if none has one.
  Micros tightest_deadline(std::string_view filter) const;
  // Differs between two configurations if any topic's ChannelId does.
  std::string layout() const;

  // Messages before this one may be queued under another layout.
  Sequence layout_since = 0;
  std::string stored_layout;

 private:
  ChannelId look_up(std::string_view topic);

  std::vector<ChannelStatistics> all_{1};
  std::unique_ptr<match::TopicTrie<ChannelId>> by_filter_;
};

}  // namespace weir::broker
