#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <utility>

#include "base/fifo.h"
#include "broker/message.h"

namespace weir::broker {

// Counts the store's group commits. What waits for commit N may go once N is durable.
using CommitNumber = std::uint64_t;

// Bytes that grow without being zeroed first.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer() { std::free(data_); }

  char* extend(std::size_t count) {
    if (count > capacity_ - size_) reserve(std::max(size_ + count, 2 * capacity_));
    return data_ + std::exchange(size_, size_ + count);
  }
  void append(std::string_view bytes);
  void reserve(std::size_t capacity);
  void truncate(std::size_t size) { size_ = size; }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::string_view view() const { return {data_, size_}; }

 private:
  char* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

// Deliveries that are to be counted, with their latency, once the socket has taken them.
struct Receipt {
  std::uint64_t end;  // Of their last byte, among all that the outbox has ever held.
  Timestamp arrival;
  std::uint32_t count;
  ChannelId channel;
};

// Encoded packets on their way to one client. It holds no memory while it is empty.
class Outbox {
 public:
  char* extend(std::size_t count) {
    if (bytes_.empty()) bytes_.reserve(std::max<std::size_t>(count, last_taken_));
    return bytes_.extend(count);
  }
  // Adds the message's payload by reference. It is copied out a piece at a time, so that a large one for
  // many clients is in memory once.
  void splice(SharedMessage message);
  static constexpr std::size_t kPieceBytes = 64 << 10;

  std::size_t size() const { return bytes_.size(); }  // Without spliced payloads.
  bool is_splicing() const { return !splices_.empty(); }

  // For the message that has just been added.
  void add_receipt(ChannelId channel, Timestamp arrival) {
    if (receipts_.empty() || receipts_.back().arrival != arrival || receipts_.back().channel != channel)
      receipts_.push({0, arrival, 0, channel});
    receipts_.back().end = taken_ + bytes_.size() + unspliced_;
    ++receipts_.back().count;
  }

  // What is added from now on waits for `commit`. If the disk fails, only an essential hold goes on waiting.
  void hold(CommitNumber commit, bool essential);
  void release(CommitNumber durable, bool disk_failing);
  void discard_held();
  bool is_holding() const { return !holds_.empty(); }

  // Everything before the first hold, or up to the end of the next piece of a spliced payload.
  // Its receipts are appended to `receipts`, or without that are discarded.
  Buffer take(Fifo<Receipt>* receipts = nullptr);

 private:
  struct Hold {
    CommitNumber commit;
    std::size_t offset;
    bool essential;
  };

  struct Splice {
    std::size_t offset;
    std::string_view rest;
    SharedMessage owner;
  };

  Buffer bytes_;
  Fifo<Hold> holds_;
  Fifo<Splice> splices_;
  Fifo<Receipt> receipts_;
  std::uint64_t taken_ = 0;       // Bytes, in all.
  std::uint64_t unspliced_ = 0;   // What remains of the spliced payloads.
  std::uint32_t last_taken_ = 0;  // The best guess at the next turn's size.
};

}  // namespace weir::broker
