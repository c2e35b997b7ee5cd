#include "operators/aggregate/ranked_numbers.h"

namespace weir::operators {

// A multiset puts a number after its equals.
void RankedNumbers::add(Value number) {
  if (cursor_ == numbers_.end() || NumberOrder()(number, *cursor_)) ++rank_;
  numbers_.insert(number);
}

void RankedNumbers::remove(Value number) {
  const auto first = numbers_.lower_bound(number);
  if (first == cursor_) {
    ++cursor_;
  } else if (cursor_ == numbers_.end() || !NumberOrder()(*cursor_, number)) {
    --rank_;
  }
  numbers_.erase(first);
}

Value RankedNumbers::at(std::size_t rank) {
  std::advance(cursor_, static_cast<std::ptrdiff_t>(rank) - static_cast<std::ptrdiff_t>(rank_));
  rank_ = rank;
  return *cursor_;
}

}  // namespace weir::operators
