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

constexpr int kRounds = 12;

expr::ExprPtr condition_of(const Subscription& subscription) {
  constexpr std::string_view kOperators[] = {"=", ">=", "<="};
  std::vector<expr::ExprPtr> terms;
  for (const auto& [attribute, kind, constant] : subscription)
    terms.push_back(*expr::call(kOperators[static_cast<int>(kind)],
                                {expr::column(attribute), expr::constant(Value::integer(constant))}));
  return *expr::call("and", std::move(terms));
}

std::size_t heap_bytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

struct Contender {
  std::string name;
  std::function<void(const std::vector<Value>&)> match;
  std::int64_t target = 0;  // The instruction set that Highway is held to.
  double micros = INFINITY;
};

// They take turns and each keeps its best round, so that other load on the machine favours none.
void race(std::vector<Contender>& contenders, const Events& events) {
  for (int round = 0; round < kRounds; ++round) {
    for (Contender& contender : contenders) {
      hwy::SetSupportedTargetsForTest(contender.target);
      const Instant start = monotonic_now();
      for (const std::vector<Value>& event : events) contender.match(event);
      contender.micros = std::min(contender.micros, static_cast<double>(monotonic_now() - start) /
                                                        static_cast<double>(events.size()));
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

template <typename Flag>
void compare(bool ranges, std::size_t count) {
  Workload workload(ranges);
  std::vector<Subscription> subscriptions(count);
  std::ranges::generate(subscriptions, [&] { return workload.subscription(); });
  Events events(ranges ? 30 : 400);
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

  std::vector<Contender> contenders{
      {"", [&](const auto& event) { scalar.phase_h(event); }}, {"", stop_early}, {"", test_all}};
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets())
    contenders.push_back({hwy::TargetName(target), use_index, target});
  race(contenders, events);
  const double phase_h = contenders[0].micros, published = contenders[1].micros,
               branch_free = contenders[2].micros;
  fmt::print("{}, {} subscriptions: {:.1f} matches an event; {} bytes and {:.1f} us to add each\n",
             ranges ? "Ranges" : "Equalities", count,
             static_cast<double>(matches) / static_cast<double>(events.size()), bytes, adding);
  fmt::print("  scalar, as published {:8.1f} us, {:.0f}% in phase C\n", published,
             100 * (1 - phase_h / published));
  fmt::print("  scalar, branch-free  {:8.1f} us\n", branch_free);
  for (const Contender& each : std::span(contenders).subspan(3)) {
    fmt::print("  index, {:13} {:8.1f} us, {:.1f} and {:.1f} times as fast\n", each.name, each.micros,
               published / each.micros, branch_free / each.micros);
  }
}

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) {
  const std::string_view workload = argc == 2 || argc == 3 ? argv[1] : "";
  if (workload != "equalities" && workload != "ranges") {
    fmt::print(stderr, "usage: matching_bench equalities|ranges [6000|60000|600000]\n");
    return 2;
  }
  for (const std::size_t count : {6'000, 60'000, 600'000}) {
    if (argc == 3 && std::to_string(count) != argv[2]) continue;
    if (workload == "ranges")
      weir::bench::compare<std::uint32_t>(true, count);
    else
      weir::bench::compare<std::uint16_t>(false, count);
  }
}
