// The memory and cost per event of the splitter's tables, at the published switch's capacity. It needs root.
#include <malloc.h>

#include <ctime>
#include <random>

#include "offload/ebpf/kernel.h"

namespace weir::offload {
namespace {

constexpr Field kId{0, 4, false, true}, kTime{8, 8, false, true};
constexpr Timestamp kStart = 1'750'000'000 * kSecond;
constexpr std::size_t kEvents = 500'000, kBatch = 256;

double thread_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

// Each stream has an entry of its own, with one of the four published windows.
Plan make_plan(Window::Kind kind, std::int64_t streams) {
  const Window published[] = {{kind, 5, 1, 6}, {kind, 100, 100, 6}, {kind, 10, 10, 4}, {kind, 3, 1, 4}};
  Plan plan{
      .datagram_bytes = 16, .selector = kId, .actions = {{1, {.stage = Action::Stage::Split, .key = kId}}}};
  if (kind == Window::Kind::Time) plan.clock = {.field = kTime};
  for (std::int64_t id = 0; id < streams; ++id)
    plan.streams.emplace_hint(plan.streams.end(), id, Stream{1, published[id % 4]});
  return plan;
}

struct Run {
  double micros_per_event = 0;
  std::uint64_t digest = 0;  // Of where every copy went.
};

// Gives every stream its first event, and then times events for streams at random.
template <typename Process, typename Drain>
Run run(std::int64_t streams, Process process, Drain drain) {
  Run result;
  const Emit emit = [&](const Message& copy) {
    result.digest = result.digest * 1'000'003 + static_cast<std::uint64_t>(copy.key) * 64 + copy.instance;
  };
  std::string datagram(16, '\0');
  Timestamp now = kStart;
  const auto send = [&](std::int64_t id) {
    kId.write(id, datagram);
    kTime.write(++now, datagram);
    process(datagram, now, emit);
    if (now % kBatch == 0) drain(emit);
  };
  for (std::int64_t id = 0; id < streams; ++id) send(id);
  std::mt19937 random(static_cast<unsigned>(streams));
  const double start = thread_seconds();
  for (std::size_t i = 0; i < kEvents; ++i) send(static_cast<std::int64_t>(random()) % streams);
  drain(emit);
  result.micros_per_event = (thread_seconds() - start) * 1e6 / kEvents;
  return result;
}

Result<void> measure(Window::Kind kind, std::int64_t streams) {
  const Plan plan = make_plan(kind, streams);
  const std::unique_ptr<Kernel> kernel = WEIR_TRY(Kernel::load());
  const std::uint64_t empty_bytes = kernel->usage().bytes;
  const Kernel::PortId port = WEIR_TRY(kernel->open_port());
  WEIR_TRY(kernel->install(port, plan));
  const Run in_kernel = run(
      streams,
      [&](std::string_view datagram, Timestamp now, const Emit&) { kernel->inject(port, datagram, now); },
      [&](const Emit& emit) {
        kernel->drain([&](Kernel::PortId, const Message& message) { emit(message); });
      });

  const auto heap_bytes = [] { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); };
  const double heap_before = heap_bytes();
  Reference reference(plan);
  const Run in_user_space =
      run(streams, std::bind_front(&Reference::process, &reference), [](const Emit&) {});
  if (in_kernel.digest != in_user_space.digest) return fail("the two back ends disagree");
  fmt::print("| {} by {} | {:.1f} MB + {:.1f} MB | {:.2f} µs | {:.1f} MB | {:.2f} µs |\n", streams,
             kind == Window::Kind::Time ? "time" : "count", static_cast<double>(empty_bytes) / 1e6,
             static_cast<double>(kernel->usage().bytes - empty_bytes) / 1e6, in_kernel.micros_per_event,
             (heap_bytes() - heap_before) / 1e6, in_user_space.micros_per_event);
  return {};
}

}  // namespace
}  // namespace weir::offload

int main() {
  using Kind = weir::offload::Window::Kind;
  fmt::print(
      "| Streams | eBPF: empty maps + entries | CPU per event | User space: memory | CPU per event "
      "|\n|---|---|---|---|---|\n");
  for (const auto& [kind, streams] :
       {std::pair{Kind::Count, 4}, {Kind::Count, 286'000}, {Kind::Time, 4}, {Kind::Time, 65'000}}) {
    if (const weir::Result<void> done = weir::offload::measure(kind, streams); !done) {
      fmt::print(stderr, "{}\n", done.error().message);
      return 1;
    }
  }
}
