#include "match/filing.h"

#include <algorithm>
#include <bit>
#include <tuple>

namespace weir::match {
namespace {

// In a Task's units.
constexpr std::uint64_t kRangeWeight = 8;
constexpr std::uint64_t kEvaluationWeight = 100;
constexpr std::uint64_t kMaxWeight = 1 << 28;

struct Choice {
  std::size_t access = 0;
  std::uint32_t page = 0;
};

// The most selective equality is the access predicate. Among those about as selective, the best leaves the
// most others on one page.
Choice choose(const std::vector<EqualityId>& ids, const Equalities& equalities) {
  Choice best;
  std::tuple<std::size_t, std::size_t, std::size_t, EqualityId> best_score;
  for (std::size_t access = 0; access < ids.size(); ++access) {
    const std::size_t rivals = equalities.rivals(ids[access]);
    for (std::size_t other = 0; other < ids.size(); ++other) {
      const std::uint32_t page = ids[other] / kPageBits;
      const std::size_t on_page =
          std::ranges::count_if(ids, [&](EqualityId id) { return id / kPageBits == page; }) -
          (ids[access] / kPageBits == page ? 1 : 0);
      const decltype(best_score) score{std::bit_width(rivals), std::min(on_page, kBitColumns), rivals,
                                       ~ids[access]};
      if (score <= best_score) continue;
      best_score = score;
      best = {access, on_page == 0 ? 0 : page};
    }
  }
  return best;
}

// A power of two for the evaluation, so that there are few shapes. Each check before it is taken to pass
// half.
std::uint32_t weigh(const Filing& filing, std::size_t checks) {
  const std::uint64_t evaluation =
      filing.rest ? (expr::cost(*filing.rest) + 1) * kEvaluationWeight >> checks : 0;
  return static_cast<std::uint32_t>(std::bit_ceil(std::min(evaluation, kMaxWeight)) +
                                    kRangeWeight * filing.shape.ranges);
}

}  // namespace

Filing plan_filing(const Conjunction& conjunction, const expr::ExprPtr& condition, Equalities& equalities) {
  std::vector<EqualityId> ids;
  for (const Equality& each : conjunction.equalities)
    ids.push_back(equalities.acquire(each.attribute, each.constant));
  const Choice choice = choose(ids, equalities);

  Filing filing{.shape = {choice.page}, .rest = conjunction.rest};
  std::size_t columns = 0;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (i == choice.access) {
      filing.access = ids[i];
    } else if (ids[i] / kPageBits == choice.page && columns < kBitColumns) {
      filing.member.equalities[columns++] = ids[i];
    } else if (filing.member.slot.last_equality == 0) {
      filing.member.slot.last_equality = ids[i];
    } else {
      equalities.release(ids[i]);
      filing.rest = condition;
    }
  }

  // The narrowest is the access predicate. It is checked last, since most that are filed near it pass.
  const auto ranges = std::span(filing.member.ranges).first(conjunction.ranges.size());
  std::ranges::copy(conjunction.ranges, ranges.begin());
  const auto width = [](const Range& range) { return range.high - range.low; };
  if (ids.empty() && !ranges.empty()) {
    std::swap(*std::ranges::min_element(ranges, {}, width), ranges.back());
    filing.access_range = ranges.back();
  }
  filing.shape.checks_bits = columns > 0;
  filing.shape.ranges = ranges.size();
  filing.shape.weight = weigh(filing, columns + ranges.size() - (filing.access_range ? 1 : 0));
  filing.member.slot.has_rest = filing.rest != nullptr;
  return filing;
}

}  // namespace weir::match
