#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "broker/message.h"

namespace weir::broker {

// The newest message of each topic since the last look, for showing to a person. It is no subscriber: it
// has no queue, holds nobody back, and copies only so much however many messages there are.
class Tap {
 public:
  static constexpr std::size_t kMaxTopics = 2000;
  static constexpr std::size_t kMaxCopies = 1000;  // Beyond each topic's first.
  static constexpr std::size_t kMaxCopiedBytes = 1 << 20;
  static constexpr std::size_t kMaxTopicBytes = 1024;
  static constexpr std::size_t kMaxPayloadBytes = 64 << 10;

  struct Heard {
    static Heard of(const Message& message);

    std::string payload;   // Cut to kMaxPayloadBytes.
    std::size_t size = 0;  // Before the cut.
    Timestamp arrival = 0;
    std::uint8_t qos = 0;
    bool retain = false;
  };
  struct Topic {
    std::string name;
    std::uint64_t messages = 0;
    Heard last;
  };

  Tap();
  ~Tap();

  void note(const Message& message);

  std::vector<Topic>& topics() { return topics_; }
  // Messages whose payload was not kept. The first 20,000 still count for their topic, if it is listed.
  std::uint64_t skipped() const { return skipped_; }

 private:
  struct Index;
  void copy(const Message& message, Heard& into);

  std::unique_ptr<Index> index_;
  std::vector<Topic> topics_;
  std::size_t copies_ = 0;
  std::size_t copied_bytes_ = 0;
  std::uint64_t skipped_ = 0;
};

}  // namespace weir::broker
