#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace weir {

// A queue that, unlike std::deque, holds no memory before it is used and little once it is empty.
template <typename T>
class Fifo {
 public:
  bool empty() const { return items_.empty(); }
  std::size_t size() const { return items_.size() - head_; }

  T& operator[](std::size_t index) { return items_[head_ + index]; }
  T& front() { return items_[head_]; }
  const T& front() const { return items_[head_]; }
  T& back() { return items_.back(); }
  auto begin() { return items_.begin() + head_; }
  auto end() { return items_.end(); }
  auto begin() const { return items_.begin() + head_; }
  auto end() const { return items_.end(); }

  T& push(T item) { return items_.emplace_back(std::move(item)); }

  T pop() {
    T item = std::move(items_[head_++]);
    if (head_ == items_.size()) {
      clear();
    } else if (head_ >= kSlack && head_ >= size()) {
      items_.erase(items_.begin(), begin());
      head_ = 0;
    }
    return item;
  }

  void clear() {
    items_.clear();
    if (items_.capacity() > kSlack) items_.shrink_to_fit();
    head_ = 0;
  }

 private:
  static constexpr std::size_t kSlack = 32;

  std::vector<T> items_;
  std::size_t head_ = 0;
};

}  // namespace weir
