#pragma once

#include "cluster/chunks.h"
#include "cluster/context.h"
#include "cluster/deploy.h"
#include "cluster/flowgraph.h"
#include "cluster/status.h"

namespace weir::cluster {

// For each key group, the time before which its rows are late; kNever if they are not this instance's to
// take.
using GroupFloors = std::array<Timestamp, operators::kKeyGroups>;

struct GroupRange {
  std::uint16_t from = 0;
  std::uint16_t to = operators::kKeyGroups;

  static GroupRange of(std::size_t index, std::size_t instances) {
    return {static_cast<std::uint16_t>(operators::kKeyGroups * index / instances),
            static_cast<std::uint16_t>(operators::kKeyGroups * (index + 1) / instances)};
  }
  GroupRange within(GroupRange other) const { return {std::max(from, other.from), std::min(to, other.to)}; }
  bool empty() const { return from >= to; }
  static auto fields(auto& self) { return std::tie(self.from, self.to); }
};

// What an instance computes. It does no I/O, and the same calls always leave it in the same state.
class Task {
 public:
  virtual ~Task() = default;

  // With no `floors`, every row is its own. Returns whether anything in the chunk was for it.
  virtual Result<bool> take(const Chunk& chunk, std::string_view origin, const GroupFloors* floors) = 0;
  // `after_silence`: nothing was listening until now.
  virtual void advance(Progress /*input*/, bool /*after_silence*/) {}
  // What it can promise of its output, once that is written.
  virtual Progress promise(Progress input) const { return {input.frontier, kLongAgo}; }
  // Its frontier is the clock's, whatever its input's is.
  virtual bool keeps_own_time() const { return false; }
  // The frontier, and the watermark, at which it next has work to do.
  virtual Progress due() const { return {kNever, kNever}; }

  virtual bool has_output() const = 0;
  virtual std::vector<Chunk> take_output() = 0;
  // The bytes that its output would have taken as rows, if it could be summarised.
  virtual std::optional<std::uint64_t> bytes_to_summarise() const { return std::nullopt; }
  virtual void set_summarising(bool /*on*/) {}
  // The summaries that it holds are of no use until its watermark has passed this.
  virtual Timestamp summaries_due() const { return kLongAgo; }

  virtual std::string save() { return {}; }
  // From the states of the instances that had these groups; from none, it starts afresh.
  virtual Result<> load(std::span<const std::string> /*states*/, GroupRange /*groups*/) { return {}; }
  virtual Result<> follow(const InstanceSpec&) { return {}; }

  virtual bool can_split() const { return false; }
  virtual void add_status(WorkStatus&) const {}
  // The part of that which may be asked for in the middle of a chunk.
  virtual void set_warnings(WorkStatus&) const {}
  // Called over and over while a user's program keeps it waiting.
  std::function<void()> while_waiting = [] {};

  bool in_arrival_order = false;
  bool goes_by_time = false;
  bool clocks_run = true;
  bool moves = true;
  std::optional<Micros> latency;
  bool replaying = false;  // Rejections have been published before.
};

Result<std::unique_ptr<Task>> make_task(Context& context, const InstanceSpec& spec,
                                        const std::atomic<bool>& stopping);

// The base of those that run a stage's operators.
class PlanTask : public Task, public dataflow::Discard {
 public:
  explicit PlanTask(Context& context) : context_(context) {}
  virtual Result<> open(const InstanceSpec& spec, const std::atomic<bool>& stopping);

  bool has_output() const override { return !writer_->chunks.empty(); }
  std::vector<Chunk> take_output() override { return std::exchange(writer_->chunks, {}); }
  Result<> follow(const InstanceSpec& spec) override;
  void add_status(WorkStatus& status) const override;
  void set_warnings(WorkStatus& status) const override;

  void on_rejected(const dataflow::Flow& flow, const dataflow::Rejection& rejection) override;

 protected:
  Context& context_;
  std::unique_ptr<LoadedRule> rule_;
  const Stage* stage_ = nullptr;
  std::unique_ptr<ChunkWriter> writer_;
  std::vector<std::string> rule_names_;
};

std::unique_ptr<PlanTask> make_message_task(Context& context);
std::unique_ptr<PlanTask> make_keyed_task(Context& context);
Result<std::unique_ptr<Task>> make_select_task(Context& context, const InstanceSpec& spec,
                                               const std::atomic<bool>& stopping);
Result<std::unique_ptr<Task>> make_echo_task(Context& context, const InstanceSpec& spec,
                                             const std::atomic<bool>& stopping);

// An operator's snapshot as it is stored.
struct StoredState {
  std::string shared;
  std::vector<std::uint16_t> groups;
  std::vector<std::string> group_states;

  static StoredState from(operators::Snapshot snapshot);
  void add_to(operators::Snapshot& snapshot, GroupRange range) const;
  static auto fields(auto& self) { return std::tie(self.shared, self.groups, self.group_states); }
};

}  // namespace weir::cluster
