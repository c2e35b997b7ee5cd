#pragma once

#include <array>
#include <cstdlib>
#include <memory>

#include "match/conjunction.h"

namespace weir::match {

// The equalities' bits are cut into pages that fit in a few vector registers, where looking a bit up is a
// byte shuffle instead of a gather. A cluster checks bits of one page only.
inline constexpr std::size_t kPageBytes = 128;
inline constexpr std::uint32_t kPageBits = 8 * kPageBytes;
inline constexpr std::size_t kBitColumns = 3;

// What is read of a member only once it has passed the columns.
struct Slot {
  std::uint64_t id;
  std::uint32_t placement;
  std::uint32_t last_equality : 31;
  std::uint32_t has_rest : 1;
};

struct Member {
  std::array<std::uint32_t, kBitColumns> equalities{};  // On the cluster's page; 0 where there is none.
  std::array<Range, kMaxRanges> ranges{};
  Slot slot{};
};

// Conjunctions with one access predicate and one shape, stored by column in a single allocation. A whole
// vector can be read from any member onwards, in any column.
class Cluster {
 public:
  struct Shape {
    std::uint32_t page : 31 = 0;
    std::uint32_t checks_bits : 1 = 0;
    std::uint32_t ranges : 3 = 0;
    std::uint32_t weight : 29 = 1;  // Estimated work for a member, in a Task's units.
    bool operator==(const Shape&) const = default;
  };

  explicit Cluster(Shape shape) : shape_(shape) {}

  Shape shape() const { return shape_; }
  std::uint32_t size() const { return size_; }
  std::size_t storage_bytes() const { return (range_start(shape_.ranges) + sizeof(Slot)) * capacity_; }
  Member get(std::uint32_t position) const;
  void append(const Member& member);
  // The last member takes its place.
  void erase(std::uint32_t position);

  // A bit column is a byte's index in the page and the mask of the bit in it; a mask of 0 always passes.
  const std::uint8_t* bytes(std::size_t column) const { return at<std::uint8_t>(2 * column); }
  const std::uint8_t* masks(std::size_t column) const { return at<std::uint8_t>(2 * column + 1); }
  const std::int32_t* attributes(std::size_t range) const { return at<std::int32_t>(range_start(range)); }
  const double* lows(std::size_t range) const {
    return at<double>(range_start(range) + sizeof(std::int32_t));
  }
  const double* highs(std::size_t range) const { return lows(range) + capacity_; }
  const Slot* slots() const { return at<Slot>(range_start(shape_.ranges)); }

 private:
  // Offsets are in bytes for each member. The capacity is a multiple of 4, which keeps every column aligned.
  static constexpr std::size_t range_start(std::size_t range) {
    return 2 * kBitColumns + range * (sizeof(std::int32_t) + 2 * sizeof(double));
  }
  template <typename T>
  T* at(std::size_t offset) const {
    return reinterpret_cast<T*>(storage_.get() + offset * capacity_);
  }
  void set(std::uint32_t position, const Member& member);
  void reallocate(std::uint32_t capacity);

  struct Free {
    void operator()(std::byte* storage) const { std::free(storage); }
  };

  std::unique_ptr<std::byte, Free> storage_;
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = 0;
  Shape shape_;
};

}  // namespace weir::match
