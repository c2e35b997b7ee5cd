#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "broker/content_index.h"
#include "broker/content_set.h"

namespace weir::broker {

// Decoded messages are costly to make, since each remembers how to decode. For any thread.
class DecoderPool {
 public:
  std::unique_ptr<match::DecodedMessage> take();
  void give_back(std::unique_ptr<match::DecodedMessage> decoded);

 private:
  struct Free {
    std::unique_ptr<match::DecodedMessage> decoded;
    std::thread::id last_user;
  };

  std::mutex mutex_;
  std::vector<Free> free_;
};

// One message being matched against its sets, in short steps that any threads may take at once.
class ContentMatch {
 public:
  struct Part {
    std::shared_ptr<ContentSet> set;
    std::vector<FilterId> passed;
    Micros spent = 0;
    std::unique_ptr<match::DecodedMessage> decoded;  // While it is under way.
    match::Task rest;
    std::size_t running = 0;
  };
  using Clock = Instant (*)();

  ContentMatch(SharedMessage message, const ContentSets& sets, DecoderPool& pool);

  // Takes steps, at least one, until the time is up or none is left. Hold ContentIndex::readers.
  void run(Micros time, Clock clock, match::Scratch& scratch);

  const Message& message() const { return *message_; }
  // Whether a change to a set has made it start over.
  bool was_restarted() const { return restarted_; }
  // These two are for when no thread is in run().
  bool is_done() const { return next_ == parts_.size(); }
  const std::vector<Part>& parts() const { return parts_; }

 private:
  match::Task begin_step(Part& part);
  void end_step(Part& part, std::span<const FilterId> passed);

  SharedMessage message_;
  DecoderPool& pool_;
  std::mutex mutex_;
  std::vector<Part> parts_;
  std::size_t next_ = 0;
  std::atomic<bool> restarted_ = false;
};

}  // namespace weir::broker
