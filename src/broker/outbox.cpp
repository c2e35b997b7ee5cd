#include "broker/outbox.h"

#include "base/check.h"
#include "broker/settings.h"
#include "mqtt/wire.h"

namespace weir::broker {

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  std::swap(capacity_, other.capacity_);
  return *this;
}

void Buffer::append(std::string_view bytes) { mqtt::put_bytes(extend(bytes.size()), bytes); }

void Buffer::reserve(std::size_t capacity) {
  if (capacity <= capacity_) return;
  data_ = static_cast<char*>(std::realloc(data_, capacity));
  WEIR_CHECK(data_ != nullptr);
  capacity_ = capacity;
}

void Outbox::splice(SharedMessage message) {
  unspliced_ += message->payload.size();
  splices_.push({bytes_.size(), message->payload, std::move(message)});
}

void Outbox::hold(CommitNumber commit, bool essential) {
  if (!holds_.empty() && holds_.back().commit == commit && holds_.back().essential == essential) return;
  holds_.push({commit, bytes_.size(), essential});
}

void Outbox::release(CommitNumber durable, bool disk_failing) {
  while (!holds_.empty() &&
         (holds_.front().commit <= durable || (disk_failing && !holds_.front().essential))) {
    holds_.pop();
  }
}

void Outbox::discard_held() {
  if (holds_.empty()) return;
  bytes_.truncate(holds_.front().offset);
  holds_.clear();
  for (Splice& splice : std::exchange(splices_, {})) {
    if (splice.offset <= bytes_.size()) splices_.push(std::move(splice));
  }
}

Buffer Outbox::take(Fifo<Receipt>* receipts) {
  std::size_t ready = holds_.empty() ? bytes_.size() : holds_.front().offset;
  const bool reaches_splice = is_splicing() && splices_.front().offset <= ready;
  if (reaches_splice) ready = splices_.front().offset;
  Buffer taken;
  if (ready > 0) {
    last_taken_ = static_cast<std::uint32_t>(std::min(ready, kOutboxBytes));
    taken = std::move(bytes_);
    bytes_.append(taken.view().substr(ready));
    taken.truncate(ready);
    for (Hold& hold : holds_) hold.offset -= ready;
    for (Splice& splice : splices_) splice.offset -= ready;
  }
  if (reaches_splice) {
    std::string_view& rest = splices_.front().rest;
    const std::string_view piece = rest.substr(0, kPieceBytes);
    taken.append(piece);
    rest.remove_prefix(piece.size());
    unspliced_ -= piece.size();
    if (rest.empty()) splices_.pop();
  }
  taken_ += taken.size();
  while (!receipts_.empty() && receipts_.front().end <= taken_) {
    const Receipt receipt = receipts_.pop();
    if (receipts != nullptr) receipts->push(receipt);
  }
  return taken;
}

}  // namespace weir::broker
