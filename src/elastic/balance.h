#pragma once

#include <span>
#include <vector>

#include "elastic/measurement.h"

namespace weir::elastic {

// Each key group's share of an operator's recent work.
class GroupCosts {
 public:
  void observe(std::span<const GroupLoad> groups);

  // The moves that leave `replicas` about equally loaded. Only groups that lose their replica, and the
  // fewest that relieve an overloaded one, move.
  std::vector<Move> balance(int replicas) const;

  // The share of the busiest replica: as the groups lie now, after some moves, and at best.
  double hottest_share(std::span<const Move> after = {}) const;
  double least_hottest_share(int replicas) const;
  double largest_group_share() const { return largest_.size() > 1 ? largest_[1] : 0; }

 private:
  std::vector<double> busy_;
  double rows_ = 0;
  std::vector<double> shares_;
  std::vector<int> owners_;
  std::vector<double> largest_;  // At k, the sum of the k largest shares.
};

}  // namespace weir::elastic
