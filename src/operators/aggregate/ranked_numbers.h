#pragma once

#include <set>

#include "data/value.h"

namespace weir::operators {

// By size. Equal numbers of different types or signs have an order too, so that which of them a quantile
// gives does not depend on how it was found.
struct NumberOrder {
  bool operator()(Value a, Value b) const {
    if (a.as_number() != b.as_number()) return a.as_number() < b.as_number();
    return std::pair(a.type(), a.as_int()) < std::pair(b.type(), b.as_int());
  }
};

// Numbers that come and go, of which one near the same rank is asked for again and again.
class RankedNumbers {
 public:
  RankedNumbers() = default;
  RankedNumbers(RankedNumbers&&) = delete;

  std::size_t size() const { return numbers_.size(); }
  void add(Value number);
  // It must have been added.
  void remove(Value number);
  // Counts from 0, and costs the distance from the rank before.
  Value at(std::size_t rank);

 private:
  std::multiset<Value, NumberOrder> numbers_;
  std::multiset<Value, NumberOrder>::iterator cursor_ = numbers_.end();
  std::size_t rank_ = 0;  // How many are before the cursor.
};

}  // namespace weir::operators
