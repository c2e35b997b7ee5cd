// The latency of keys that stay where they are, while half of a million keys change replica again and again.
#include <algorithm>
#include <condition_variable>

#include "data/json.h"
#include "dataflow/program.h"
#include "dataflow/worker_pool.h"
#include "operators/replicas/replicated.h"

namespace weir::dataflow {
namespace {

using operators::kKeyGroups;
constexpr std::int64_t kKeys = 1'000'000;
constexpr int kRowsPerPhase = 5'000, kPhases = 12, kRowsPerMove = 100;
constexpr Micros kGap = 100;

class Bench final : public Outputs {
 public:
  Bench() {
    const Script script = *Script::parse(
        "CREATE RULE r AS SELECT k, count(*) AS n, last(sent) AS sent FROM topic('in') GROUP BY k INTO "
        "topic('out') WITH (latency => '1ms')",
        "rules");
    program_.apply(*program_.edit_for_files({&script, 1})).value();
    replicated_ = program_.objects().begin()->second.flow->plan().replicated.front();
    for (std::int64_t key = 0; key < kKeys; ++key) send(key);
    program_.engine().use_workers(workers_);
    place(0);
  }

  // Adds the latencies, in microseconds, of the keys that never move.
  void run_phase(bool moves, std::vector<Micros>& latencies) {
    latencies_ = &latencies;
    Instant next = monotonic_now();
    for (int row = 0; row < kRowsPerPhase; ++row) {
      if (moves && row % kRowsPerMove == 0) place(row / kRowsPerMove);
      send(next_key_++ * 7919 % kKeys);
      for (next += kGap; wait_for_progress(next);) {
        program_.engine().collect(false);
      }
    }
    program_.engine().collect(true);
  }
  bool counts_are_right() const { return wrong_counts_ == 0; }

  void on_rows(const Flow&, std::span<const Value* const>, std::size_t, Arena&) override {}
  void on_rejected(const Flow&, const Rejection&) override {}
  void on_output(const Output& output) override {
    if (!latencies_) return;
    const auto field = [&](const char* name) { return json_step(Value::json(output.body), {name}, arena_); };
    wrong_counts_ += field("n").as_int() == 2 ? 0 : 1;
    if (!is_moved(operators::key_group(operators::encode_key(field("k"), arena_))))
      latencies_->push_back(monotonic_now() - field("sent").as_int());
    arena_.reset();
  }

 private:
  static bool is_moved(std::size_t group) { return group >= kKeyGroups / 2; }

  void place(int round) {
    std::array<std::uint16_t, kKeyGroups> owners{};
    for (std::size_t group = 0; group < kKeyGroups; ++group)
      owners[group] = (group + (is_moved(group) ? round : 0)) % 2;
    replicated_->rescale(2, owners);
  }

  void send(std::int64_t key) {
    const std::string payload = fmt::format(R"({{"k":{},"sent":{}}})", key, monotonic_now());
    program_.engine().ingest({"in", payload, wall_now()});
    program_.engine().advance(program_.engine().now());
  }

  bool wait_for_progress(Instant until) {
    std::unique_lock lock(mutex_);
    return wake_.wait_for(lock, std::chrono::microseconds(until - monotonic_now()),
                          [this] { return std::exchange(progressed_, false); });
  }

  void on_progress() {
    const std::lock_guard lock(mutex_);
    progressed_ = true;
    wake_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  bool progressed_ = false;
  WorkerPool workers_{2, [this] { on_progress(); }};
  Program program_{*this, {}};
  operators::Replicated* replicated_ = nullptr;
  Arena arena_;
  std::vector<Micros>* latencies_ = nullptr;
  std::int64_t next_key_ = 0;
  std::int64_t wrong_counts_ = 0;
};

}  // namespace
}  // namespace weir::dataflow

int main() {
  weir::dataflow::Bench bench;
  std::vector<weir::Micros> latencies[2];
  for (int phase = 0; phase < weir::dataflow::kPhases; ++phase)
    bench.run_phase(phase % 2 == 1, latencies[phase % 2]);
  for (const bool moves : {false, true}) {
    std::vector<weir::Micros>& each = latencies[moves ? 1 : 0];
    std::sort(each.begin(), each.end());
    fmt::print("{:24} median {} us, p99 {} us, p99.9 {} us, over {} rows\n",
               moves ? "a move every 10 ms:" : "no moves:", each[each.size() / 2],
               each[each.size() * 99 / 100], each[each.size() * 999 / 1000], each.size());
  }
  if (!bench.counts_are_right()) fmt::print("some keys lost their state\n");
  return bench.counts_are_right() ? 0 : 1;
}
