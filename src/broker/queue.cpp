#include "broker/queue.h"

#include "base/check.h"

namespace weir::broker {

std::string Handling::stored() const { return static_cast<char>(qos | (retain ? 4 : 0)) + subscription_ids; }

Handling Handling::from_stored(std::string_view note) {
  WEIR_CHECK(!note.empty());
  return {static_cast<std::uint8_t>(note[0] & 3), (note[0] & 4) != 0, std::string(note.substr(1))};
}

void Queue::push(Entry entry) {
  if (entry.handling.qos == 0) {
    loose_bytes_ += entry.cost();
    loose_.push(std::move(entry));
    return;
  }
  WEIR_CHECK(!has_spilled());
  if (entry.logged) logged_through_ = loaded_through_ = entry.sequence;
  reliable_bytes_ += entry.cost();
  reliable_.push(std::move(entry));
}

void Queue::spill(Sequence last, std::size_t count, std::size_t bytes) {
  logged_through_ = last;
  spilled_count_ += count;
  spilled_bytes_ += bytes;
}

void Queue::bypass(Sequence sequence) {
  taken_through_ = sequence;
  loaded_through_ = std::max(loaded_through_, sequence);
  logged_through_ = std::max(logged_through_, sequence);
}

void Queue::load(Entry entry, std::size_t stored_bytes) {
  spilled_count_ -= std::min<std::size_t>(spilled_count_, 1);
  spilled_bytes_ -= std::min(spilled_bytes_, stored_bytes);
  reliable_bytes_ += entry.cost();
  reliable_.push(std::move(entry));
}

void Queue::end_load(Sequence through) {
  loaded_through_ = std::max(loaded_through_, through);
  if (!has_spilled()) spilled_count_ = spilled_bytes_ = 0;
}

void Queue::rewind(Sequence position) {
  spilled_count_ += reliable_.size();
  spilled_bytes_ += reliable_bytes_;
  reliable_.clear();
  loose_.clear();
  reliable_bytes_ = loose_bytes_ = 0;
  loaded_through_ = taken_through_ = position;
}

const Entry* Queue::next(bool reliable_too) const {
  const Entry* reliable = reliable_too ? next_reliable() : nullptr;
  if (loose_.empty()) return reliable;
  return reliable != nullptr && reliable->sequence < loose_.front().sequence ? reliable : &loose_.front();
}

Sequence Queue::oldest() const {
  const Sequence on_disk = has_spilled() ? loaded_through_ + 1 : UINT64_MAX;
  return std::min(reliable_.empty() ? on_disk : reliable_.front().sequence,
                  loose_.empty() ? UINT64_MAX : loose_.front().sequence);
}

Entry Queue::pop(const Entry& next) {
  if (newest) newest->forget(next.handling.qos > 0, next.message->topic, next.sequence);
  if (next.handling.qos == 0) {
    loose_bytes_ -= next.cost();
    return loose_.pop();
  }
  reliable_bytes_ -= next.cost();
  if (next.logged) taken_through_ = next.sequence;
  return reliable_.pop();
}

}  // namespace weir::broker
