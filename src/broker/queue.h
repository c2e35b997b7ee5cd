#pragma once

#include <string>

#include "base/fifo.h"
#include "broker/message.h"
#include "broker/newest_by_topic.h"

namespace weir::broker {

// How one recipient gets a message.
struct Handling {
  std::uint8_t qos = 0;
  bool retain = false;           // For a peer: it catches up.
  std::string subscription_ids;  // As encoded properties. For a peer: its shares.

  std::string stored() const;
  static Handling from_stored(std::string_view note);
};

struct Entry {
  SharedMessage message;
  Sequence sequence = 0;
  Handling handling;
  ChannelId channel = 0;
  bool logged = false;
  bool borrowed = false;  // The text belongs to the retained messages, and is counted there.

  std::size_t cost() const { return kOverhead + (borrowed ? 0 : message->size()); }
  static constexpr std::size_t kOverhead = 64;
};

// One session's waiting messages on one channel. QoS 1 and 2 stay in order: a head in memory, and
// behind it any number that are only in the log. QoS 0 is never on disk, so it has a line of its own.
class Queue {
 public:
  bool empty() const { return reliable_.empty() && loose_.empty() && !has_spilled(); }
  bool has_spilled() const { return loaded_through_ < logged_through_; }
  std::size_t count() const { return reliable_.size() + loose_.size() + spilled_count_; }
  std::size_t loose_count() const { return loose_.size(); }
  std::size_t memory_bytes() const { return reliable_bytes_ + loose_bytes_; }
  std::size_t reliable_memory_bytes() const { return reliable_bytes_; }
  std::size_t reliable_bytes() const { return reliable_bytes_ + spilled_bytes_; }
  std::size_t bytes() const { return memory_bytes() + spilled_bytes_; }

  // Only QoS 0 may be pushed while anything is spilled.
  void push(Entry entry);
  // Records that went to the log alone, up to `last`.
  void spill(Sequence last, std::size_t count, std::size_t bytes);
  // Everything up to here has been sent without waiting in the queue, or in an earlier run.
  void bypass(Sequence sequence);

  // Spilled records come back in order; end_load() says how far the log was read.
  void load(Entry entry, std::size_t stored_bytes);
  void end_load(Sequence through);

  // Empties memory, so that the records after `position` are loaded again. All must have been logged.
  void rewind(Sequence position);

  // The oldest entry in memory, passing over QoS 1 and 2 unless `reliable_too`; null if there is none.
  const Entry* next(bool reliable_too) const;
  const Entry* next_reliable() const { return reliable_.empty() ? nullptr : &reliable_.front(); }
  // Takes what one of those gave.
  Entry pop(const Entry& next);

  // No waiting message is older; the greatest Sequence if there is none.
  Sequence oldest() const;
  Sequence loaded_through() const { return loaded_through_; }
  Sequence logged_through() const { return logged_through_; }
  Sequence taken_through() const { return taken_through_; }

  Sequence acknowledged_through = 0;  // By a local consumer.
  Sequence released_through = 0;      // The store has been told so.
  bool loading = false;
  std::unique_ptr<NewestByTopic> newest;  // Only with Overflow::kLatest.

 private:
  Fifo<Entry> reliable_;
  Fifo<Entry> loose_;
  std::size_t reliable_bytes_ = 0;
  std::size_t loose_bytes_ = 0;
  std::size_t spilled_count_ = 0;
  std::size_t spilled_bytes_ = 0;
  Sequence logged_through_ = 0;
  Sequence loaded_through_ = 0;
  Sequence taken_through_ = 0;
};

}  // namespace weir::broker
