#pragma once

#include <span>

#include "offload/plan.h"

namespace weir::offload::p4 {

// All that a P4 program has compiled in. Plans of one shape differ only in their table entries.
struct Shape {
  static constexpr std::uint32_t kDefaultCells = 32'768;
  static constexpr std::size_t kMaxFields = 32;

  std::uint16_t datagram_bytes = 0;
  std::vector<Field> fields;
  std::uint32_t cells = kDefaultCells;  // Each holds one key's state.

  // Has the plan's fields, and if they fit also `spare`, which later rules may then read.
  static Result<Shape> of(const Plan& plan, std::span<const Field> spare, std::uint32_t cells);

  // From 1; 0 for none.
  std::size_t number_of(const std::optional<Field>& field) const;
  // The most entries in any one table.
  std::size_t table_size() const;
};

// P4-16 for the v1model architecture.
std::string write_program(const Shape& shape);

}  // namespace weir::offload::p4
