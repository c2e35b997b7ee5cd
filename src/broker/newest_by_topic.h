#pragma once

#include <array>
#include <map>
#include <string>

#include "broker/message.h"

namespace weir::broker {

// The last queued message of each topic, kept apart for the two lines of a Queue.
class NewestByTopic {
 public:
  static constexpr std::size_t kMaxTopics = 100'000;

  void note(bool reliable, std::string_view topic, Sequence sequence) {
    auto& line = lines_[reliable];
    if (const auto found = line.find(topic); found != line.end()) {
      found->second = sequence;
    } else if (line.size() < kMaxTopics) {
      line.emplace(topic, sequence);
    }
  }

  bool is_newest(bool reliable, std::string_view topic, Sequence sequence) const {
    const auto found = lines_[reliable].find(topic);
    return found != lines_[reliable].end() && found->second == sequence;
  }

  // For a message that leaves the queue.
  void forget(bool reliable, std::string_view topic, Sequence sequence) {
    if (is_newest(reliable, topic, sequence)) lines_[reliable].erase(lines_[reliable].find(topic));
  }

  std::size_t topics(bool reliable) const { return lines_[reliable].size(); }

 private:
  std::array<std::map<std::string, Sequence, std::less<>>, 2> lines_;
};

}  // namespace weir::broker
