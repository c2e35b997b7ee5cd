#include "match/cluster.h"

#include <bit>

#include "base/check.h"

namespace weir::match {
namespace {

constexpr std::uint32_t kCacheLine = 64;
constexpr std::uint32_t kLeastCapacity = 4;
static_assert(kLeastCapacity * sizeof(Slot) >= 64, "the slots pad the last column by a vector");

// In a large cluster every column starts on a cache line.
std::uint32_t capacity_for(std::uint32_t size) {
  const std::uint32_t step = size < kCacheLine ? kLeastCapacity : kCacheLine;
  return (size + size / 8 + step) / step * step;
}

}  // namespace

Member Cluster::get(std::uint32_t position) const {
  Member member{.slot = slots()[position]};
  for (std::size_t i = 0; i < kBitColumns; ++i) {
    if (const std::uint8_t mask = masks(i)[position]; mask != 0)
      member.equalities[i] = shape_.page * kPageBits + 8U * bytes(i)[position] + std::countr_zero(mask);
  }
  for (std::size_t i = 0; i < shape_.ranges; ++i)
    member.ranges[i] = {static_cast<ColumnId>(attributes(i)[position]), lows(i)[position],
                        highs(i)[position]};
  return member;
}

void Cluster::set(std::uint32_t position, const Member& member) {
  const auto write = [&]<typename T>(const T* column, T value) { const_cast<T*>(column)[position] = value; };
  for (std::size_t i = 0; i < kBitColumns; ++i) {
    const std::uint32_t id = member.equalities[i];
    write(bytes(i), static_cast<std::uint8_t>(id % kPageBits / 8));
    write(masks(i), static_cast<std::uint8_t>(id == 0 ? 0 : 1U << id % 8));
  }
  for (std::size_t i = 0; i < shape_.ranges; ++i) {
    write(attributes(i), static_cast<std::int32_t>(member.ranges[i].attribute));
    write(lows(i), member.ranges[i].low);
    write(highs(i), member.ranges[i].high);
  }
  write(slots(), member.slot);
}

void Cluster::reallocate(std::uint32_t capacity) {
  Cluster moved(shape_);
  moved.capacity_ = capacity;
  const std::size_t bytes = moved.storage_bytes();
  moved.storage_.reset(static_cast<std::byte*>(
      std::aligned_alloc(capacity % kCacheLine == 0 ? kCacheLine : alignof(Slot), bytes)));
  WEIR_CHECK(moved.storage_ != nullptr);
  std::memset(moved.storage_.get(), 0, bytes);
  for (; moved.size_ < size_; ++moved.size_) moved.set(moved.size_, get(moved.size_));
  *this = std::move(moved);
}

void Cluster::append(const Member& member) {
  if (size_ == capacity_) reallocate(capacity_for(size_));
  set(size_++, member);
}

void Cluster::erase(std::uint32_t position) {
  set(position, get(--size_));
  if (capacity_ > 2 * capacity_for(size_)) reallocate(capacity_for(size_));
}

}  // namespace weir::match
