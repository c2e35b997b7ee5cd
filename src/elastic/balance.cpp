#include "elastic/balance.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace weir::elastic {
namespace {

constexpr double kMemory = 0.9;
// Every group is assumed to have a trace of work, so that those not yet heard from are spread too.
constexpr double kAssumedRows = 4;
constexpr double kTolerance = 1.01;

// Groups being dealt out to replicas.
class Layout {
 public:
  Layout(std::span<const double> shares, std::vector<int> owners, int replicas)
      : shares_(shares), owners_(std::move(owners)), loads_(replicas), largest_first_(shares.size()) {
    std::iota(largest_first_.begin(), largest_first_.end(), 0);
    std::ranges::stable_sort(largest_first_, std::greater(), [&](int group) { return shares_[group]; });
    for (const int group : largest_first_)
      if (owners_[group] < replicas) loads_[owners_[group]] += shares_[group];
    for (const int group : largest_first_)
      if (owners_[group] >= replicas) give(group, lightest());
  }

  // Moves one group off the most loaded replica that can spare one. False if none above `goal` can.
  bool relieve(double goal) {
    std::vector<int> overloaded;
    for (int replica = 0; replica < std::ssize(loads_); ++replica)
      if (loads_[replica] > goal) overloaded.push_back(replica);
    std::ranges::stable_sort(overloaded, std::greater(), [&](int replica) { return loads_[replica]; });
    return std::ranges::any_of(overloaded, [&](int replica) { return shed(replica, goal); });
  }

  int owner(int group) const { return owners_[group]; }

 private:
  // Prefers the largest group that fits under the goal, and else the smallest, if it helps at all.
  bool shed(int from, double goal) {
    const int to = lightest();
    int chosen = -1;
    for (const int group : largest_first_) {
      if (owners_[group] != from || (loads_[to] + shares_[group]) * kTolerance >= loads_[from]) continue;
      chosen = group;
      if (loads_[to] + shares_[group] <= goal) break;
    }
    if (chosen < 0) return false;
    loads_[from] -= shares_[chosen];
    give(chosen, to);
    return true;
  }
  int lightest() const { return static_cast<int>(std::ranges::min_element(loads_) - loads_.begin()); }
  void give(int group, int replica) {
    owners_[group] = replica;
    loads_[replica] += shares_[group];
  }

  std::span<const double> shares_;
  std::vector<int> owners_;
  std::vector<double> loads_;
  std::vector<int> largest_first_;
};

}  // namespace

void GroupCosts::observe(std::span<const GroupLoad> groups) {
  busy_.resize(groups.size());
  owners_.resize(groups.size());
  rows_ *= kMemory;
  double total = 0;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    busy_[group] = kMemory * busy_[group] + groups[group].busy;
    owners_[group] = groups[group].owner;
    total += busy_[group];
    rows_ += groups[group].rows;
  }
  const double trust = total > 0 ? rows_ / (rows_ + kAssumedRows) : 0;
  const double assumed = (1 - trust) / static_cast<double>(groups.size());
  shares_.clear();
  for (const double busy : busy_) shares_.push_back(assumed + (trust > 0 ? trust * busy / total : 0));

  largest_.assign(1, 0);
  largest_.insert(largest_.end(), shares_.begin(), shares_.end());
  std::sort(largest_.begin() + 1, largest_.end(), std::greater());
  std::partial_sum(largest_.begin(), largest_.end(), largest_.begin());
}

std::vector<Move> GroupCosts::balance(int replicas) const {
  Layout layout(shares_, owners_, replicas);
  // Beside a group too large to share a replica, the others still even out among themselves.
  const double largest = largest_group_share();
  const double even =
      largest * replicas > 1 && replicas > 1 ? (1 - largest) / (replicas - 1) : 1.0 / replicas;
  for (std::size_t moved = 0; moved < 2 * shares_.size() && layout.relieve(even * kTolerance);) ++moved;
  std::vector<Move> moves;
  for (int group = 0; group < std::ssize(owners_); ++group)
    if (layout.owner(group) != owners_[group]) moves.push_back({group, layout.owner(group)});
  return moves;
}

double GroupCosts::hottest_share(std::span<const Move> after) const {
  std::vector<int> owners = owners_;
  for (const Move& move : after) owners[move.group] = move.to;
  std::vector<double> loads(1);
  for (std::size_t group = 0; group < owners.size(); ++group) {
    loads.resize(std::max<std::size_t>(loads.size(), owners[group] + 1));
    loads[owners[group]] += shares_[group];
  }
  return std::ranges::max(loads);
}

double GroupCosts::least_hottest_share(int replicas) const {
  // Of the k * replicas + 1 largest groups, some replica has k + 1.
  double share = std::min(1.0, kTolerance / replicas);
  for (std::size_t k = 0, top = 1; top < largest_.size(); ++k, top += replicas)
    share = std::max(share, largest_[top] - largest_[top - k - 1]);
  return share;
}

}  // namespace weir::elastic
