#include "operators/core/key_table.h"

#include <absl/container/node_hash_map.h>

#include <algorithm>

namespace weir::operators {

struct KeyTable::Index {
  absl::node_hash_map<std::string, Slot> slots;
};

KeyTable::KeyTable() : index_(std::make_unique<Index>()) {}
KeyTable::~KeyTable() = default;

Slot KeyTable::find(std::string_view key) const {
  const auto found = index_->slots.find(absl::string_view(key.data(), key.size()));
  return found == index_->slots.end() ? kNoSlot : found->second;
}

Slot KeyTable::add(std::string_view key) {
  if (free_.empty()) {
    free_.push_back(slot_count());
    entries_.emplace_back();
  }
  const Slot slot = free_.back();
  free_.pop_back();
  entries_[slot].key = &index_->slots.emplace(std::string(key), slot).first->first;
  return slot;
}

void KeyTable::remove(Slot slot) {
  pin(slot);
  Entry& entry = entries_[slot];
  index_->slots.erase(index_->slots.find(*entry.key));
  entry.key = nullptr;
  entry.timer = kNever;
  free_.push_back(slot);
}

void KeyTable::queue_timer(Slot slot) {
  entries_[slot].queued = entries_[slot].timer;
  timers_.push_back({entries_[slot].timer, slot});
  std::push_heap(timers_.begin(), timers_.end());
}

void KeyTable::take_earliest(std::vector<Slot>& due) {
  due.clear();
  const Timestamp time = earliest_timer();
  while (earliest_timer() == time) {
    const Slot slot = timers_.front().slot;
    std::pop_heap(timers_.begin(), timers_.end());
    timers_.pop_back();
    Entry& entry = entries_[slot];
    if (entry.queued != time) continue;  // An earlier time replaced this one.
    entry.queued = kNever;
    if (entry.timer == time) {
      due.push_back(slot);
    } else if (entry.timer != kNever) {
      queue_timer(slot);
    }
  }
  std::sort(due.begin(), due.end(), [this](Slot a, Slot b) { return key(a) < key(b); });
}

void KeyTable::touch(Slot slot) {
  pin(slot);
  Entry& entry = entries_[slot];
  entry.touched = ++touches_;
  entry.older = newest_;
  entry.newer = kNoSlot;
  (newest_ == kNoSlot ? oldest_ : entries_[newest_].newer) = slot;
  newest_ = slot;
}

void KeyTable::pin(Slot slot) {
  Entry& entry = entries_[slot];
  if (entry.touched == 0) return;
  entry.touched = 0;
  (entry.older == kNoSlot ? oldest_ : entries_[entry.older].newer) = entry.newer;
  (entry.newer == kNoSlot ? newest_ : entries_[entry.newer].older) = entry.older;
}

}  // namespace weir::operators
