#pragma once

#include <cstring>
#include <memory>
#include <type_traits>
#include <vector>

#include "data/value.h"

namespace weir {

// Scratch memory for one turn of work: allocation is an addition, and everything is freed at once.
class Arena {
 public:
  // Uninitialised.
  template <typename T>
  T* allocate(std::size_t count) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= kAlignment);
    const std::size_t size = (count * sizeof(T) + kAlignment) & ~(kAlignment - 1);
    if (size > static_cast<std::size_t>(end_ - next_)) start_block(size);
    T* start = reinterpret_cast<T*>(next_);
    next_ += size;
    return start;
  }
  template <typename T>
  T* filled(std::size_t count, T value) {
    T* start = allocate<T>(count);
    std::uninitialized_fill_n(start, count, value);
    return start;
  }
  std::string_view copy(std::string_view text) {
    char* start = allocate<char>(text.size());
    if (!text.empty()) std::memcpy(start, text.data(), text.size());
    return {start, text.size()};
  }
  Value copy(Value value) {
    return value.points() ? Value::pointing(value.type(), copy(value.as_text())) : value;
  }

  struct Mark {
    std::size_t blocks = 0;
    char* next = nullptr;
    char* end = nullptr;
  };
  Mark mark() const { return {used_, next_, end_}; }
  // Frees what was allocated since `mark`.
  void rewind(Mark mark) {
    used_ = mark.blocks;
    next_ = mark.next;
    end_ = mark.end;
  }
  // Frees everything, and returns to the system what an unusually large turn took.
  void reset();

 private:
  static constexpr std::size_t kAlignment = 8;
  struct Block {
    std::unique_ptr<char[]> bytes;
    std::size_t size = 0;
  };
  void start_block(std::size_t size);

  std::vector<Block> blocks_;
  std::size_t used_ = 0;
  char* next_ = nullptr;
  char* end_ = nullptr;
};

}  // namespace weir
