#pragma once

#include <limits>
#include <vector>

#include "expr/expr.h"

namespace weir::match {

inline constexpr double kUnbounded = std::numeric_limits<double>::infinity();
inline constexpr std::size_t kMaxRanges = 4;
inline constexpr std::size_t kMaxEqualities = 8;

// attribute = constant, where the constant is a number, text or a Boolean.
struct Equality {
  ColumnId attribute = 0;
  Value constant;  // Points into the condition.
};

// low <= attribute <= high
struct Range {
  ColumnId attribute = 0;
  double low = -kUnbounded;
  double high = kUnbounded;
};

struct Conjunction {
  std::vector<Equality> equalities;
  std::vector<Range> ranges;  // At most one for an attribute.
  expr::ExprPtr rest;         // Null if there is nothing more.
};

// The condition is true exactly when one of these is. There are no more of them than it has leaves, because
// of the ORs under one AND at most one is multiplied out.
std::vector<Conjunction> split_into_conjunctions(const expr::ExprPtr& condition);

// Null terms are left out; null if none is left.
expr::ExprPtr conjoin(std::vector<expr::ExprPtr> terms);

}  // namespace weir::match
