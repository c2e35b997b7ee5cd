// Times the predicate index beside a scalar implementation of the published algorithm, and checks that they
// agree.
#include <hwy/targets.h>
#include <malloc.h>

#include "base/check.h"
#include "match/predicate_index.h"
#include "scalar_matcher.h"

namespace weir::bench {
namespace {

using Events = std::vector<std::vector<Value>>;

constexpr int kRounds = 5;

expr::ExprPtr condition_of(const Subscription& subscription) {
  constexpr std::string_view kOperators[] = {"=", ">=", "<="};
  std::vector<expr::ExprPtr> terms;
  for (const auto& [attribute, kind, constant] : subscription)
    terms.push_back(*expr::call(kOperators[static_cast<int>(kind)],
                                {expr::column(attribute), expr::constant(Value::integer(constant))}));
  return *expr::call("and", std::move(terms));
}

std::size_t heap_bytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

// Microseconds an event, in the best of a few rounds.
template <typename Match>
double time_each(const Events& events, Match match) {
  Micros best = kNever;
  for (int round = 0; round < kRounds; ++round) {
    const Instant start = monotonic_now();
    for (const std::vector<Value>& event : events) match(event);
    best = std::min(best, monotonic_now() - start);
  }
  return static_cast<double>(best) / static_cast<double>(events.size());
}

template <typename Flag>
void compare(bool ranges, std::size_t count) {
  Workload workload(ranges);
  std::vector<Subscription> subscriptions(count);
  std::ranges::generate(subscriptions, [&] { return workload.subscription(); });
  Events events(ranges ? 100 : 1000);
  std::ranges::generate(events, [&] { return workload.event(); });

  ScalarMatcher<Flag> scalar(subscriptions);
  const std::size_t heap_before = heap_bytes();
  const Instant start = monotonic_now();
  match::PredicateIndex index;
  for (std::size_t id = 0; id < count; ++id) index.add(id, condition_of(subscriptions[id]));
  const double adding = static_cast<double>(monotonic_now() - start) / static_cast<double>(count);
  const std::size_t bytes = (heap_bytes() - heap_before) / count;

  match::Probe probe;
  match::Scratch scratch;
  std::vector<std::uint64_t> ours, theirs;
  const auto use_index = [&](const auto& event) { index.match(event, probe, scratch, ours); };
  const auto stop_early = [&](const auto& event) {
    scalar.phase_h(event), scalar.template phase_c<true>(theirs);
  };
  const auto test_all = [&](const auto& event) {
    scalar.phase_h(event), scalar.template phase_c<false>(theirs);
  };
  std::size_t matches = 0;
  for (const std::vector<Value>& event : events) {
    use_index(event);
    if (matches % 2 == 0)
      stop_early(event);
    else
      test_all(event);
    std::ranges::sort(ours);
    std::ranges::sort(theirs);
    WEIR_CHECK(ours == theirs);
    matches += ours.size();
  }

  const double phase_h = time_each(events, [&](const auto& event) { scalar.phase_h(event); });
  const double published = time_each(events, stop_early), branch_free = time_each(events, test_all);
  fmt::print("{}, {} subscriptions: {:.1f} matches an event; {} bytes and {:.1f} us to add each\n",
             ranges ? "Ranges" : "Equalities", count,
             static_cast<double>(matches) / static_cast<double>(events.size()), bytes, adding);
  fmt::print("  scalar, as published {:8.1f} us, {:.0f}% in phase C\n", published,
             100 * (1 - phase_h / published));
  fmt::print("  scalar, branch-free  {:8.1f} us\n", branch_free);
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    const double each = time_each(events, use_index);
    fmt::print("  index, {:13} {:8.1f} us, {:.1f} and {:.1f} times as fast\n", hwy::TargetName(target), each,
               published / each, branch_free / each);
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) {
  const std::string_view workload = argc == 2 ? argv[1] : "";
  if (workload != "equalities" && workload != "ranges") {
    fmt::print(stderr, "usage: matching_bench equalities|ranges\n");
    return 2;
  }
  for (const std::size_t count : {6'000, 60'000, 600'000}) {
    if (workload == "ranges")
      weir::bench::compare<std::uint32_t>(true, count);
    else
      weir::bench::compare<std::uint16_t>(false, count);
  }
}
