// The two tasks whose output is messages.
#include "base/log.h"
#include "cluster/tail.h"
#include "cluster/task.h"
#include "mqtt/topic.h"

namespace weir::cluster {
namespace {

class MessageWriter : public Task, public dataflow::Discard {
 public:
  bool has_output() const override { return !chunks_.empty(); }
  std::vector<Chunk> take_output() override { return std::exchange(chunks_, {}); }

 protected:
  std::vector<Chunk> chunks_;
};

class SelectTask final : public MessageWriter {
 public:
  explicit SelectTask(std::vector<Reading> reads) : reads_(std::move(reads)) {}

  Result<bool> take(const Chunk& chunk, std::string_view origin, const GroupFloors*) override {
    Chunk selected{.hops = chunk.hops};
    for (const dataflow::Input& message : WEIR_TRY(read_messages(chunk))) {
      const auto matches = [&](const Reading& reading) {
        return (reading.node.empty() || reading.node == origin) &&
               mqtt::matches(reading.filter, message.topic);
      };
      if (!message.link.empty() || std::ranges::any_of(reads_, matches)) add_message(selected, message);
    }
    if (selected.count == 0) return false;
    chunks_.push_back(std::move(selected));
    return true;
  }

 private:
  std::vector<Reading> reads_;
};

class EchoTask final : public MessageWriter {
 public:
  Result<> open(Context& context, const InstanceSpec& spec, const std::atomic<bool>& stopping) {
    tail_.emplace(WEIR_TRY(Tail::open(*spec.deployment, *this, context.hosting(stopping))));
    return {};
  }

  Result<> follow(const InstanceSpec& spec) override {
    in_loop_ = spec.in_loop;
    in_arrival_order = !in_loop_;
    return {};
  }

  Result<bool> take(const Chunk& chunk, std::string_view, const GroupFloors*) override {
    arrival_ = in_loop_ ? wall_now() : chunk.arrival;
    next_ = {.hops = static_cast<std::uint8_t>(chunk.hops + 1)};
    WEIR_TRY(tail_->take(chunk));
    if (next_.count > 0) chunks_.push_back(std::move(next_));
    return true;
  }

  // In a loop the frontier would wait for itself, so there what a rule publishes arrives anew.
  Progress promise(Progress input) const override {
    return {in_loop_ ? wall_now() : input.frontier, kLongAgo};
  }
  bool keeps_own_time() const override { return in_loop_; }

  void on_output(const dataflow::Output& output) override {
    if (output.flow.plan().sinks[output.sink].kind != plan::Sink::Kind::Topic) return;
    if (next_.hops < dataflow::Engine::kMaxHops)
      return add_message(next_, {output.target, output.body, arrival_});
    if (loops_stopped_++ == 0) {
      log::warning(
          "rule {} is in a loop: its message on {} has been through {} rules, and no rule will read it",
          output.flow.name(), output.target, next_.hops);
    }
  }

  void add_status(WorkStatus& status) const override { status.loops_stopped = loops_stopped_; }

 private:
  std::optional<Tail> tail_;
  bool in_loop_ = false;
  Timestamp arrival_ = 0;
  Chunk next_;
  std::uint64_t loops_stopped_ = 0;
};

}  // namespace

Result<std::unique_ptr<Task>> make_select_task(Context& context, const InstanceSpec& spec,
                                               const std::atomic<bool>& stopping) {
  auto task = std::make_unique<SelectTask>(spec.deployment->reads);
  const auto rule = WEIR_TRY(LoadedRule::load(*spec.deployment, *task, context.hosting(stopping)));
  task->goes_by_time = goes_by_time(rule->plan());
  task->latency = rule->plan().latency;
  return task;
}

Result<std::unique_ptr<Task>> make_echo_task(Context& context, const InstanceSpec& spec,
                                             const std::atomic<bool>& stopping) {
  auto task = std::make_unique<EchoTask>();
  WEIR_TRY(task->open(context, spec, stopping));
  return task;
}

}  // namespace weir::cluster
