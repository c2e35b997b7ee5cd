#pragma once

#include <cstddef>
#include <vector>

// What containers take from the heap, without what their elements point to.
namespace weir::match {

inline constexpr std::size_t kAllocationBytes = 16;  // What malloc adds to each block.

template <typename T>
std::size_t heap_bytes(const std::vector<T>& items) {
  return items.capacity() * sizeof(T);
}

// For Abseil's flat tables.
template <typename Table, typename = typename Table::hasher>
std::size_t heap_bytes(const Table& table) {
  return table.capacity() * (sizeof(typename Table::value_type) + 1);
}

}  // namespace weir::match
