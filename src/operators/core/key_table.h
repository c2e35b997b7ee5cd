#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/time.h"
#include "operators/core/packed_key.h"

namespace weir::operators {

// A key's place in its operator's arrays, for as long as the key is held.
using Slot = std::uint32_t;
inline constexpr Slot kNoSlot = ~Slot{0};

// Gives each key a slot and one timer, and knows which key has been idle longest.
class KeyTable {
 public:
  KeyTable();
  ~KeyTable();

  Slot find(std::string_view key) const;
  Slot add(std::string_view key);
  void remove(Slot slot);

  std::size_t size() const { return entries_.size() - free_.size(); }
  Slot slot_count() const { return static_cast<Slot>(entries_.size()); }
  bool holds(Slot slot) const { return entries_[slot].held; }
  // Valid until the next add().
  std::string_view key(Slot slot) const {
    const Entry& entry = entries_[slot];
    return entry.long_key ? *entry.long_key : entry.packed.text();
  }
  template <typename Visit>
  void for_each_free(Visit visit) const {
    for (const Slot slot : free_) visit(slot);
  }

  // kNever cancels it. Moving a timer later costs nothing until its old time comes.
  void set_timer(Slot slot, Timestamp time) {
    entries_[slot].timer = time;
    if (time < entries_[slot].queued) queue_timer(slot);
  }
  Timestamp timer(Slot slot) const { return entries_[slot].timer; }
  // No timer is earlier than this.
  Timestamp earliest_timer() const { return timers_.empty() ? kNever : timers_.front().time; }
  // The slots whose timers are set for earliest_timer(), in the order of their keys. Each must then be set
  // again or removed.
  void take_earliest(std::vector<Slot>& due);

  // Only keys that were last marked by touch() are ever the idlest.
  void touch(Slot slot);
  void pin(Slot slot);
  Slot idlest() const { return oldest_; }
  // Rises with each touch; 0 if pinned.
  std::uint64_t touched(Slot slot) const { return entries_[slot].touched; }

 private:
  struct Entry {
    PackedKey packed;
    const std::string* long_key = nullptr;
    Timestamp timer = kNever;
    Timestamp queued = kNever;
    std::uint64_t touched = 0;
    Slot older = kNoSlot;
    Slot newer = kNoSlot;
    bool held = false;
  };
  struct Timer {
    Timestamp time;
    Slot slot;
    bool operator<(const Timer& other) const { return time > other.time; }
  };
  struct Index;
  void queue_timer(Slot slot);
  void pop_earliest(std::vector<Slot>& slots);
  void sort_by_key(std::vector<Slot>& slots) const;

  std::unique_ptr<Index> index_;
  std::vector<Entry> entries_;
  std::vector<Slot> free_;
  std::vector<Timer> timers_;
  std::uint64_t touches_ = 0;
  Slot oldest_ = kNoSlot;
  Slot newest_ = kNoSlot;
};

}  // namespace weir::operators
