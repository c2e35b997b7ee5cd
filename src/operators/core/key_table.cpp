#include "operators/core/key_table.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <algorithm>

namespace weir::operators {

struct KeyTable::Index {
  absl::flat_hash_map<PackedKey, Slot> short_keys;
  absl::node_hash_map<std::string, Slot> long_keys;
};

KeyTable::KeyTable() : index_(std::make_unique<Index>()) {}
KeyTable::~KeyTable() = default;

[[gnu::flatten]] Slot KeyTable::find(std::string_view key) const {
  const auto find_in = [](const auto& slots, const auto& wanted) {
    const auto found = slots.find(wanted);
    return found == slots.end() ? kNoSlot : found->second;
  };
  if (key.size() <= PackedKey::kMostBytes) return find_in(index_->short_keys, PackedKey(key));
  return find_in(index_->long_keys, absl::string_view(key.data(), key.size()));
}

Slot KeyTable::add(std::string_view key) {
  if (free_.empty()) {
    free_.push_back(slot_count());
    entries_.emplace_back();
  }
  const Slot slot = free_.back();
  free_.pop_back();
  Entry& entry = entries_[slot];
  entry.packed = PackedKey(key);
  entry.held = true;
  if (key.size() <= PackedKey::kMostBytes) {
    index_->short_keys.try_emplace(entry.packed, slot);
  } else {
    entry.long_key = &index_->long_keys.emplace(std::string(key), slot).first->first;
  }
  return slot;
}

void KeyTable::remove(Slot slot) {
  pin(slot);
  Entry& entry = entries_[slot];
  if (entry.long_key) {
    index_->long_keys.erase(index_->long_keys.find(*entry.long_key));
  } else {
    index_->short_keys.erase(entry.packed);
  }
  entry.long_key = nullptr;
  entry.held = false;
  entry.timer = kNever;
  free_.push_back(slot);
}

void KeyTable::queue_timer(Slot slot) {
  entries_[slot].queued = entries_[slot].timer;
  timers_.push_back({entries_[slot].timer, slot});
  std::push_heap(timers_.begin(), timers_.end());
}

void KeyTable::pop_earliest(std::vector<Slot>& slots) {
  const Timestamp time = earliest_timer();
  // When a window closes, usually every key is due.
  if (std::all_of(timers_.rbegin(), timers_.rend(),
                  [time](const Timer& timer) { return timer.time == time; })) {
    for (const Timer& timer : timers_) slots.push_back(timer.slot);
    timers_.clear();
  }
  while (earliest_timer() == time) {
    slots.push_back(timers_.front().slot);
    std::pop_heap(timers_.begin(), timers_.end());
    timers_.pop_back();
  }
}

void KeyTable::sort_by_key(std::vector<Slot>& slots) const {
  if (slots.size() < 2) return;
  struct Ranked {
    __uint128_t rank;
    Slot slot;
  };
  std::vector<Ranked> ranked;
  ranked.reserve(slots.size());
  for (const Slot slot : slots) ranked.push_back({entries_[slot].packed.rank(), slot});
  std::sort(ranked.begin(), ranked.end(), [this](const Ranked& a, const Ranked& b) {
    return a.rank != b.rank ? a.rank < b.rank : key(a.slot) < key(b.slot);
  });
  std::ranges::transform(ranked, slots.begin(), &Ranked::slot);
}

void KeyTable::take_earliest(std::vector<Slot>& due) {
  const Timestamp time = earliest_timer();
  due.clear();
  pop_earliest(due);
  std::size_t count = 0;
  for (const Slot slot : due) {
    Entry& entry = entries_[slot];
    if (entry.queued != time) continue;  // An earlier time replaced this one.
    entry.queued = kNever;
    if (entry.timer == time) {
      due[count++] = slot;
    } else if (entry.timer != kNever) {
      queue_timer(slot);
    }
  }
  due.resize(count);
  sort_by_key(due);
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
