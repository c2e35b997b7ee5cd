#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "data/batch.h"

namespace weir::bench {

struct Predicate {
  enum class Kind { Equal, AtLeast, AtMost };
  ColumnId attribute;
  Kind kind;
  std::int64_t constant;
};
using Subscription = std::vector<Predicate>;

// Every event has all 238 attributes, with uniform values.
class Workload {
 public:
  static constexpr ColumnId kAttributes = 238;

  // Without ranges: five equalities, out of 1,504. With them: an interval of 1 to 10% of an attribute's
  // 10,000 values and two lone bounds; every other subscription has an equality as well.
  explicit Workload(bool ranges) : ranges_(ranges) {}

  Subscription subscription() {
    Subscription all;
    const auto add = [&](bool on_range, Predicate::Kind kind) {
      ColumnId attribute = 0;
      do attribute = static_cast<ColumnId>(below(kAttributes));
      while (is_range(attribute) != on_range ||
             std::ranges::count(all, attribute, &Predicate::attribute) > 0);
      all.push_back({attribute, kind, below(values_of(attribute))});
    };
    const std::int64_t equalities = ranges_ ? below(2) : 5;
    for (std::int64_t i = 0; i < equalities; ++i) add(false, Predicate::Kind::Equal);
    if (!ranges_) return all;
    add(true, Predicate::Kind::AtLeast);
    all.push_back({all.back().attribute, Predicate::Kind::AtMost, all.back().constant + 100 + below(900)});
    add(true, Predicate::Kind::AtLeast);
    add(true, Predicate::Kind::AtMost);
    return all;
  }

  std::vector<Value> event() {
    std::vector<Value> values;
    for (ColumnId attribute = 0; attribute < kAttributes; ++attribute)
      values.push_back(Value::integer(below(values_of(attribute))));
    return values;
  }

 private:
  static constexpr ColumnId kEqualities = 1504;

  bool is_range(ColumnId attribute) const { return ranges_ && attribute % 2 == 1; }
  std::int64_t values_of(ColumnId attribute) const {
    return is_range(attribute) ? 10'000
                               : kEqualities / kAttributes + (attribute < kEqualities % kAttributes ? 1 : 0);
  }
  std::int64_t below(std::int64_t limit) {
    return static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(limit));
  }

  bool ranges_;
  std::mt19937_64 random_{1};
};

}  // namespace weir::bench
