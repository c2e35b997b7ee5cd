// A head, or a whole rule: an engine of its own, cut short at the end of the stage.
#include "cluster/task.h"
#include "dataflow/checkpoint.h"
#include "operators/window/pane_summaries.h"

namespace weir::cluster {
namespace {

struct StoredFlow {
  std::string key;
  std::vector<Timestamp> watermarks;
  std::vector<StoredState> operators;

  static auto fields(auto& self) { return std::tie(self.key, self.watermarks, self.operators); }
};

struct StoredEngine {
  std::vector<StoredFlow> flows;
  std::string clocks;

  static auto fields(auto& self) { return std::tie(self.flows, self.clocks); }
};

class MessageTask final : public PlanTask {
 public:
  using PlanTask::PlanTask;

  Result<> open(const InstanceSpec& spec, const std::atomic<bool>& stopping) override {
    WEIR_TRY(PlanTask::open(spec, stopping));
    began_ = spec.deployment->active.from;
    if (is_head() && rule_->stages.size() > 1 && rule_->stages[1].merger)
      partial_ = rule_->stages[1].merger->make_partial();
    return {};
  }

  Result<bool> take(const Chunk& chunk, std::string_view origin, const GroupFloors*) override {
    const std::uint64_t before = records();
    bool linked = false;
    writer_->arrival = chunk.arrival;
    writer_->hops = chunk.hops;
    for (dataflow::Input& message : WEIR_TRY(read_messages(chunk))) {
      message.arrival = std::max(message.arrival, engine().now());
      message.node = origin.empty() ? kFromRule : origin;
      linked |= !message.link.empty();
      engine().ingest(message);
    }
    engine().advance(engine().now());
    if (records() == before) return linked;
    if (writer_->partial) holds_summaries_ = true;
    summarised_arrival_ = chunk.arrival;
    return true;
  }

  void advance(Progress input, bool after_silence) override {
    writer_->arrival = std::max(input.frontier, engine().now());
    writer_->hops = 0;
    after_silence ? engine().resume(writer_->arrival) : engine().advance(writer_->arrival);
  }

  Progress promise(Progress input) const override {
    const Timestamp now = rule_->program.engine().now();
    dataflow::LiveFeed* feed = rule_->flow->readers().front().live;
    if (!is_head() || !feed || now == kLongAgo) return {input.frontier, kLongAgo};
    return {std::max(input.frontier, now), dataflow::SourceClock(feed->clock()).watermark(feed->held(now))};
  }
  Progress due() const override { return {rule_->program.engine().next_wake(), kNever}; }

  bool has_output() const override { return holds_summaries_ || PlanTask::has_output(); }
  std::vector<Chunk> take_output() override {
    std::vector<operators::Partial::Summary> summaries;
    if (std::exchange(holds_summaries_, false)) partial_->take(summaries);
    for (std::size_t i = 0; i < summaries.size(); ++i) {
      if (i % kChunkRows == 0)
        writer_->chunks.push_back({Chunk::Kind::Summaries, summarised_arrival_, 0, 0, {}});
      add_summary(writer_->chunks.back(), summaries[i]);
    }
    return PlanTask::take_output();
  }
  std::optional<std::uint64_t> bytes_to_summarise() const override {
    return partial_ ? std::optional(writer_->row_bytes) : std::nullopt;
  }
  void set_summarising(bool on) override { writer_->partial = on ? partial_.get() : nullptr; }
  Timestamp summaries_due() const override {
    const auto* windows = dynamic_cast<const operators::WindowPartial*>(partial_.get());
    return windows ? windows->earliest() : kLongAgo;
  }

  std::string save() override {
    StoredEngine stored;
    for (const auto& [key, object] : rule_->program.objects()) {
      if (is_head() || !object.flow || !object.flow->reads(plan::Source::Kind::Topic)) continue;
      dataflow::Flow::State state = object.flow->save();
      // Rules of other names may come to use the stage.
      StoredFlow& flow = stored.flows.emplace_back(
          StoredFlow{object.flow.get() == rule_->flow ? "" : key, state.watermarks, {}});
      for (operators::Snapshot& snapshot : state.operators)
        flow.operators.push_back(StoredState::from(std::move(snapshot)));
    }
    ByteWriter out(stored.clocks);
    engine().save(out);
    return encode(stored);
  }

  Result<> load(std::span<const std::string> states, GroupRange) override {
    if (states.empty()) return seed_tables();
    const StoredEngine stored = WEIR_TRY(decode<StoredEngine>(states.front()));
    for (const StoredFlow& each : stored.flows) {
      dataflow::Flow::State state{each.watermarks, {}};
      for (const StoredState& op : each.operators) op.add_to(state.operators.emplace_back(), {});
      const auto table = rule_->program.objects().find(each.key);
      dataflow::Flow* flow = table == rule_->program.objects().end() ? rule_->flow : table->second.flow.get();
      if (!flow || !flow->load(state)) return fail("its stored state is damaged");
    }
    ByteReader in(stored.clocks);
    engine().load(in);
    if (!in.ok()) return fail("its stored state is damaged");
    return {};
  }

  Result<> follow(const InstanceSpec& spec) override {
    if (engine().max_wait() != context_.max_wait) engine().set_max_wait(context_.max_wait);
    for (const std::shared_ptr<const Definition>& table : spec.file_tables) {
      if (!rule_->program.objects().contains(table->key) ||
          std::exchange(table_stamps_[table->key], table->stamp) == table->stamp)
        continue;
      ByteReader in(table->table_rows);
      WEIR_TRY(dataflow::apply_stored_table(rule_->program, in));
    }
    return PlanTask::follow(spec);
  }

 private:
  // No node has this name, so a source that is pinned to one does not read what rules publish.
  static constexpr std::string_view kFromRule = "a rule";

  dataflow::Engine& engine() { return rule_->program.engine(); }
  bool is_head() const { return stage_->kind == StageKind::Head; }

  std::uint64_t records() const {
    std::uint64_t sum = 0;
    for (const auto& [key, object] : rule_->program.objects()) {
      if (!object.flow) continue;
      for (const dataflow::Reader& reader : object.flow->readers()) sum += reader.records();
    }
    return sum;
  }

  Result<> seed_tables() {
    if (is_head()) return {};
    writer_->arrival = began_;
    engine().advance(began_);
    for (const auto& [key, object] : rule_->program.objects()) {
      if (object.kind != sql::ObjectKind::Table) continue;
      for (const plan::Source& source : object.flow->plan().sources) {
        if (source.kind != plan::Source::Kind::Topic) continue;
        context_.retained(source.target,
                          [this, &name = object.name](std::string_view topic, std::string_view payload) {
                            engine().ingest({topic, payload, began_, true, name});
                            engine().advance(began_);
                          });
      }
    }
    engine().start(*rule_->flow);
    return {};
  }

  Timestamp began_ = 0;
  std::unique_ptr<operators::Partial> partial_;
  bool holds_summaries_ = false;
  Timestamp summarised_arrival_ = 0;
  std::map<std::string, Timestamp> table_stamps_;
};

}  // namespace

std::unique_ptr<PlanTask> make_message_task(Context& context) {
  return std::make_unique<MessageTask>(context);
}

}  // namespace weir::cluster
