#pragma once

#include "match/cluster.h"
#include "match/equalities.h"

namespace weir::match {

// How a conjunction is divided among its access predicate, a cluster's columns and plain evaluation.
struct Filing {
  EqualityId access = 0;
  std::optional<Range> access_range;  // Only if it has no equality; it is also the member's last range.
  Cluster::Shape shape;
  Member member;
  expr::ExprPtr rest;
};

// Acquires the equalities that the filing names. The conjunction is one of `condition`'s.
Filing plan_filing(const Conjunction& conjunction, const expr::ExprPtr& condition, Equalities& equalities);

}  // namespace weir::match
