// The stateful steps of a rule with one source, for a range of key groups.
#include <bitset>

#include "base/stored_ranges.h"
#include "cluster/task.h"
#include "data/time_text.h"

namespace weir::cluster {
namespace {

struct StoredStage {
  Timestamp watermark = kLongAgo;
  std::vector<StoredState> operators;

  static auto fields(auto& self) { return std::tie(self.watermark, self.operators); }
};

class KeyedTask final : public PlanTask {
 public:
  using PlanTask::PlanTask;

  Result<> open(const InstanceSpec& spec, const std::atomic<bool>& stopping) override {
    WEIR_TRY(PlanTask::open(spec, stopping));
    const plan::Plan& plan = rule_->plan();
    columns_ = columns_leaving(plan, rule_->stages[spec.stage_index - 1].nodes.back());
    entry_ = plan.nodes[stage_->nodes.front()].op.get();
    turn_.width = plan.names.size();
    if (goes_by_time && !stage_->keyed.empty() &&
        operators::contains(columns_, stage_->keyed.front()->time_column()))
      time_ = stage_->keyed.front()->time_column();
    deployment_ = spec.deployment;
    stage_index_ = spec.stage_index;
    stopping_ = &stopping;
    return {};
  }

  Result<bool> take(const Chunk& chunk, std::string_view, const GroupFloors* floors) override {
    turn_.arena.reset();
    turn_.arrival = writer_->arrival = chunk.arrival;
    writer_->hops = chunk.hops;
    if (chunk.kind == Chunk::Kind::Summaries) return take_summaries(chunk, floors);
    const Batch batch = WEIR_TRY(read_rows(chunk, columns_, turn_.width, turn_.arena));
    if (!has_times(batch)) return fail("a cluster object is damaged");
    entry_->push(own_rows(batch, floors, true), watermark_, turn_);
    return true;
  }

  void advance(Progress input, bool after_silence) override {
    if (input.watermark <= watermark_) return;
    turn_.arena.reset();
    turn_.arrival = writer_->arrival = input.frontier;
    writer_->hops = 0;
    watermark_ = as_watermark(input.watermark);
    if (after_silence) entry_->resume(watermark_ + rule_->plan().sources.front().rules.lateness);
    entry_->push({}, watermark_, turn_);
  }

  Progress promise(Progress input) const override { return {input.frontier, writer_->watermark}; }
  Progress due() const override { return {kNever, std::max(entry_->next_due(), watermark_ + 1)}; }
  bool can_split() const override { return stage_->splits && groups_seen_.count() > 1; }

  std::string save() override {
    StoredStage stored{watermark_, {}};
    for (operators::Operator* op : stateful_of(*rule_)) {
      operators::Snapshot snapshot;
      std::size_t everything = SIZE_MAX;
      op->begin_save(snapshot);
      op->continue_save(everything);
      stored.operators.push_back(StoredState::from(std::move(snapshot)));
    }
    return encode(stored);
  }

  Result<> load(std::span<const std::string> states, GroupRange groups) override {
    const std::vector<operators::Operator*> stateful = stateful_of(*rule_);
    std::vector<StoredStage> stored;
    for (const std::string& state : states) {
      stored.push_back(WEIR_TRY(decode<StoredStage>(state)));
      if (stored.back().operators.size() != stateful.size()) return damaged();
    }
    if (stored.empty()) return {};
    watermark_ = as_watermark(std::ranges::min(stored, {}, &StoredStage::watermark).watermark);
    for (std::size_t i = 0; i < stateful.size(); ++i) {
      // Only the rows that wait to be put in time order are not stored by key group.
      const bool is_shared_out = stage_->splits && stateful[i] != stage_->keyed.front();
      operators::Snapshot snapshot;
      for (const StoredStage& each : stored) {
        each.operators[i].add_to(snapshot, groups);
        if (is_shared_out) WEIR_TRY(take_waiting_rows(snapshot, groups));
      }
      if (!is_shared_out && !stateful[i]->load(snapshot)) return damaged();
    }
    return {};
  }

 private:
  static Failure damaged() { return fail("its stored state is damaged"); }

  std::vector<operators::Operator*> stateful_of(const LoadedRule& rule) const {
    std::vector<operators::Operator*> stateful;
    for (const std::size_t node : rule.stages[stage_index_].nodes) {
      if (rule.plan().nodes[node].op->stateful()) stateful.push_back(rule.plan().nodes[node].op.get());
    }
    return stateful;
  }

  // Has a spare copy of the operator give up all its rows, and keeps those of these groups.
  Result<> take_waiting_rows(const operators::Snapshot& snapshot, GroupRange groups) {
    const auto spare = WEIR_TRY(LoadedRule::load(*deployment_, *this, context_.hosting(*stopping_)));
    const std::size_t node = stage_->nodes.front();
    ChunkWriter rows(columns_);
    operators::Operator& order = *spare->plan().nodes[node].op;
    order.connect(&rows);
    if (!order.load(snapshot)) return damaged();
    order.push({}, kNever, turn_);
    GroupFloors floors;
    floors.fill(kNever);
    std::fill(floors.begin() + groups.from, floors.begin() + groups.to, kLongAgo);
    for (const Chunk& chunk : rows.chunks) {
      turn_.arena.reset();
      const Batch batch = WEIR_TRY(read_rows(chunk, columns_, turn_.width, turn_.arena));
      entry_->push(own_rows(batch, &floors, false), kLongAgo, turn_);
    }
    return {};
  }

  // Operators take a time column's type on trust.
  bool has_times(const Batch& batch) const {
    if (stage_->keyed.empty() || !operators::contains(columns_, stage_->keyed.front()->time_column()))
      return true;
    const std::span times(batch.columns[stage_->keyed.front()->time_column()], batch.rows);
    return std::ranges::all_of(times, is_moment, &Value::as_int);
  }

  Batch own_rows(const Batch& batch, const GroupFloors* floors, bool may_be_late) {
    if (batch.rows == 0) return {};
    // Two groups are enough to know that a split would spread the work.
    const bool needs_keys = stage_->splits && (floors != nullptr || groups_seen_.count() < 2);
    const std::string_view* keys = needs_keys ? stage_->keyed.front()->keys_of(batch, turn_) : nullptr;
    auto* kept = turn_.arena.allocate<std::uint32_t>(batch.rows);
    std::size_t count = 0;
    for (std::uint32_t row = 0; row < batch.rows; ++row) {
      const std::uint16_t group = keys ? operators::key_group(keys[row]) : 0;
      const Timestamp floor = floors ? (*floors)[group] : kLongAgo;
      if (floor == kNever) continue;
      groups_seen_.set(group);
      if (may_be_late && time_ && is_late(batch.columns[*time_][row].as_int(), floor)) continue;
      kept[count++] = row;
    }
    if (count == batch.rows) return batch;
    return count == 0 ? Batch{} : operators::gather(batch, columns_, kept, count, turn_.width, turn_.arena);
  }

  Result<bool> take_summaries(const Chunk& chunk, const GroupFloors* floors) {
    operators::Mergeable* merger = stage_->merger;
    for (const operators::Partial::Summary& summary : WEIR_TRY(read_summaries(chunk))) {
      const Timestamp floor = floors ? (*floors)[summary.key_group] : kLongAgo;
      if (floor == kNever || (stage_->is_window && is_late(summary.time, floor))) continue;
      if (!merger || !merger->merge(summary.bytes, turn_)) return fail("a cluster object is damaged");
    }
    entry_->push({}, watermark_, turn_);
    return true;
  }

  // Its own node let it pass, but another node's rows had moved the clock on.
  bool is_late(Timestamp time, Timestamp floor) {
    const Timestamp watermark = std::max(watermark_, floor);
    if (time >= watermark) return false;
    rule_->flow->reject({dataflow::Verdict::Late,
                         fmt::format("its time, {}, is before the cluster's watermark, {}", format_time(time),
                                     format_time(watermark)),
                         rule_->plan().sources.front().target,
                         0,
                         {},
                         turn_.arrival});
    return true;
  }

  std::shared_ptr<const Deployment> deployment_;
  std::size_t stage_index_ = 0;
  const std::atomic<bool>* stopping_ = nullptr;
  operators::ColumnList columns_;
  operators::Operator* entry_ = nullptr;
  std::optional<ColumnId> time_;
  operators::Turn turn_;
  Timestamp watermark_ = kLongAgo;
  std::bitset<operators::kKeyGroups> groups_seen_;
};

}  // namespace

std::unique_ptr<PlanTask> make_keyed_task(Context& context) { return std::make_unique<KeyedTask>(context); }

}  // namespace weir::cluster
