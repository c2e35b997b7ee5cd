#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <span>

#include "workload.h"

namespace weir::bench {

// The two-phase algorithm of Fabret et al. with no vector instructions. Each distinct predicate has a flag;
// equalities are hashed and bounds are sorted. A subscription is filed under its most selective predicate, in
// a cluster of its length that is stored by column.
//
// It has every advantage that the index lacks: it is built once, knows that all values are integers, and uses
// the narrowest `Flag` number that the workload allows.
template <typename Flag>
class ScalarMatcher {
 public:
  explicit ScalarMatcher(const std::vector<Subscription>& subscriptions) : bounds_(Workload::kAttributes) {
    std::map<Key, Flag> numbers;
    for (const Subscription& subscription : subscriptions)
      for (const Predicate& predicate : subscription) numbers[key_of(predicate)];
    // Numbered in order, so the bounds that an event satisfies are one run of flags.
    std::vector<double> values(Workload::kAttributes);
    for (auto& [key, number] : numbers) {
      const auto [attribute, kind, constant] = key;
      number = static_cast<Flag>(constants_.size());
      constants_.push_back(constant);
      if (kind == Predicate::Kind::Equal)
        equalities_[{attribute, constant}] = number;
      else
        bounds_[attribute][kind == Predicate::Kind::AtMost].extend_to(number);
      values[attribute] = std::max(values[attribute], static_cast<double>(constant + 1));
    }
    flags_.resize(numbers.size());
    clusters_.resize(numbers.size());
    for (std::uint32_t id = 0; id < subscriptions.size(); ++id) file(id, subscriptions[id], numbers, values);
  }

  void phase_h(std::span<const Value> event) {
    std::ranges::fill(flags_, 0);
    visits_.clear();
    for (ColumnId attribute = 0; attribute < event.size(); ++attribute) {
      const std::int64_t value = event[attribute].as_int();
      if (const auto found = equalities_.find({attribute, value}); found != equalities_.end())
        set(found->second, found->second + 1);
      const auto [at_least, at_most] = bounds_[attribute];
      const auto* all = constants_.data();
      set(at_least.begin, std::upper_bound(all + at_least.begin, all + at_least.end, value) - all);
      set(std::lower_bound(all + at_most.begin, all + at_most.end, value) - all, at_most.end);
    }
  }

  // As published, a subscription is dropped at its first false predicate. Testing all of them instead spares
  // a modern processor its mispredicted branches.
  template <bool kStopsEarly>
  void phase_c(std::vector<std::uint64_t>& ids) const {
    ids.clear();
    for (std::size_t i = 0; i < visits_.size(); ++i) {
      if (i + 4 < visits_.size()) __builtin_prefetch(visits_[i + 4]);
      if (i + 1 < visits_.size()) prefetch(*visits_[i + 1]);
      if (visits_[i]->columns[3].empty())
        scan<3, kStopsEarly>(*visits_[i], ids);
      else
        scan<4, kStopsEarly>(*visits_[i], ids);
    }
  }

 private:
  using Key = std::tuple<ColumnId, Predicate::Kind, std::int64_t>;
  struct Run {
    std::size_t begin = 0, end = 0;
    void extend_to(std::size_t number) { *this = {begin == end ? number : begin, number + 1}; }
  };
  struct Cluster {
    std::array<std::vector<Flag>, 4> columns;
    std::vector<std::uint32_t> ids;
  };

  static Key key_of(const Predicate& predicate) {
    return {predicate.attribute, predicate.kind, predicate.constant};
  }

  void file(std::uint32_t id, Subscription predicates, const std::map<Key, Flag>& numbers,
            const std::vector<double>& values) {
    std::ranges::sort(predicates, {}, [&](const Predicate& each) {
      const double below = static_cast<double>(each.constant) / values[each.attribute];
      const double share = each.kind == Predicate::Kind::Equal    ? 1 / values[each.attribute]
                           : each.kind == Predicate::Kind::AtMost ? below
                                                                  : 1 - below;
      return std::tuple(each.kind != Predicate::Kind::Equal, share, each.attribute);
    });
    std::vector<Cluster>& by_length = clusters_[numbers.at(key_of(predicates[0]))];
    auto cluster = std::ranges::find_if(
        by_length, [&](const Cluster& each) { return each.columns[3].empty() == (predicates.size() == 4); });
    if (cluster == by_length.end()) cluster = by_length.emplace(cluster);
    for (std::size_t i = 1; i < predicates.size(); ++i)
      cluster->columns[i - 1].push_back(numbers.at(key_of(predicates[i])));
    cluster->ids.push_back(id);
  }

  // The processor's own prefetching takes over in a long column.
  static void prefetch(const Cluster& cluster) {
    for (const std::vector<Flag>& column : cluster.columns)
      for (std::size_t i = 0; i < std::min<std::size_t>(column.size(), 512); i += 64 / sizeof(Flag))
        __builtin_prefetch(&column[i]);
  }

  void set(std::size_t begin, std::size_t end) {
    for (std::size_t number = begin; number < end; ++number) {
      flags_[number] = 1;
      for (const Cluster& cluster : clusters_[number]) visits_.push_back(&cluster);
    }
  }

  template <std::size_t kColumns, bool kStopsEarly>
  void scan(const Cluster& cluster, std::vector<std::uint64_t>& ids) const {
    const std::uint8_t* flags = flags_.data();
    const Flag *a = cluster.columns[0].data(), *b = cluster.columns[1].data(), *c = cluster.columns[2].data(),
               *d = cluster.columns[3].data();
#pragma GCC unroll 4
    for (std::size_t i = 0, size = cluster.ids.size(); i < size; ++i) {
      const bool all =
          kStopsEarly ? flags[a[i]] && flags[b[i]] && flags[c[i]] && (kColumns < 4 || flags[d[i]])
                      : (flags[a[i]] & flags[b[i]] & flags[c[i]] & (kColumns < 4 ? 1 : flags[d[i]])) != 0;
      if (all) [[unlikely]]
        ids.push_back(cluster.ids[i]);
    }
  }

  absl::flat_hash_map<std::pair<ColumnId, std::int64_t>, Flag> equalities_;
  std::vector<std::array<Run, 2>> bounds_;
  std::vector<std::int64_t> constants_;
  std::vector<std::uint8_t> flags_;
  std::vector<std::vector<Cluster>> clusters_;
  std::vector<const Cluster*> visits_;
};

}  // namespace weir::bench
