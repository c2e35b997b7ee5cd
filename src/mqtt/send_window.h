#pragma once

#include <cstdint>

#include "base/fifo.h"
#include "mqtt/packets.h"

namespace weir::mqtt {

// The acknowledgement that a sent message is waiting for.
enum class Awaiting : std::uint8_t { kNothing, kPuback, kPubrec, kPubcomp };

// The sender's half of QoS 1 and 2: unacknowledged messages in the order they were sent. Packet
// identifiers are consecutive, so an acknowledgement finds its slot by subtraction.
template <typename Item>
class SendWindow {
 public:
  struct Slot {
    Item item;
    Awaiting awaiting = Awaiting::kNothing;
    std::uint16_t packet_id = 0;
    std::uint32_t bytes = 0;
    bool owed = false;  // It has yet to be sent again on this connection.
  };

  // A peer that holds back one acknowledgement is sent no more than this many later messages.
  static constexpr std::size_t kMaxSpan = 8192;

  explicit SendWindow(std::uint16_t next_id = 1) : next_id_(next_id) {}

  bool has_room(std::size_t receive_maximum) const {
    return to_resend_ == 0 && outstanding_ < receive_maximum && slots_.size() < kMaxSpan;
  }

  // `bytes` is the memory that the item keeps.
  std::uint16_t add(Item item, Awaiting awaiting, std::uint32_t bytes = 0) {
    const std::uint16_t id = next_id_;
    next_id_ = id % kIds + 1;
    slots_.push({std::move(item), awaiting, id, bytes});
    bytes_ += bytes;
    if (awaiting != Awaiting::kNothing) ++outstanding_;
    return id;
  }

  // Returns whether it changed anything. A PUBREC that accepts the message calls for a PUBREL either way.
  bool acknowledge(const Ack& ack) {
    if (slots_.empty() || ack.packet_id == 0) return false;
    const std::size_t index = (ack.packet_id + kIds - slots_.front().packet_id) % kIds;
    if (index >= slots_.size() || slots_[index].awaiting != answered_by(ack.type)) return false;
    Slot& slot = slots_[index];
    slot.item = {};
    slot.owed = false;
    bytes_ -= std::exchange(slot.bytes, 0);
    if (ack.type == PacketType::kPubrec && !is_failure(ack.reason)) {
      slot.awaiting = Awaiting::kPubcomp;
      return true;
    }
    slot.awaiting = Awaiting::kNothing;
    if (index < slots_.size() - to_resend_) --outstanding_;
    while (!slots_.empty() && slots_.front().awaiting == Awaiting::kNothing) slots_.pop();
    to_resend_ = std::min(to_resend_, slots_.size());
    return true;
  }

  // A new connection starts with a full quota, and with every slot to be sent again [MQTT-4.4.0-1].
  void restart() {
    for (Slot& slot : slots_) slot.owed = true;
    to_resend_ = to_release_ = slots_.size();
    outstanding_ = 0;
  }

  // The next slot to send again. The quota holds back a PUBLISH, but never a PUBREL [MQTT-3.3.4-10].
  Slot* resend(std::size_t receive_maximum) {
    while (to_resend_ > 0 && outstanding_ < receive_maximum) {
      Slot& slot = slots_[slots_.size() - to_resend_--];
      if (slot.awaiting == Awaiting::kNothing) continue;
      ++outstanding_;
      if (std::exchange(slot.owed, false)) return &slot;
    }
    for (to_release_ = std::min(to_release_, to_resend_); to_release_ > 0;) {
      Slot& slot = slots_[slots_.size() - to_release_--];
      if (slot.awaiting == Awaiting::kPubcomp && std::exchange(slot.owed, false)) return &slot;
    }
    return nullptr;
  }

  std::size_t bytes() const { return bytes_; }
  bool is_resending() const { return to_resend_ > 0; }
  std::uint16_t first_id() const { return slots_.empty() ? next_id_ : slots_.front().packet_id; }
  Fifo<Slot>& slots() { return slots_; }
  const Fifo<Slot>& slots() const { return slots_; }

 private:
  static constexpr int kIds = 65535;

  static Awaiting answered_by(PacketType type) {
    if (type == PacketType::kPuback) return Awaiting::kPuback;
    return type == PacketType::kPubrec ? Awaiting::kPubrec : Awaiting::kPubcomp;
  }

  Fifo<Slot> slots_;
  std::size_t to_resend_ = 0;    // Counted from the back.
  std::size_t to_release_ = 0;   // Of those, how many have yet to be searched for a PUBREL.
  std::size_t outstanding_ = 0;  // Sent on this connection and not complete.
  std::size_t bytes_ = 0;
  std::uint16_t next_id_;
};

}  // namespace weir::mqtt
