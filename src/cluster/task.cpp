#include "cluster/task.h"

#include "custom/runner.h"
#include "dataflow/diagnosis.h"
#include "dataflow/program_status.h"
#include "dataflow/raised_alarms.h"

namespace weir::cluster {
namespace {

// Lets the task know each time that a wait for a program's answers ends without them.
class WatchedLauncher final : public custom::Launcher {
 public:
  WatchedLauncher(std::shared_ptr<custom::Launcher> launcher, Task& task)
      : launcher_(std::move(launcher)), task_(task) {}

  std::unique_ptr<custom::Runner> launch(const std::string& name, const std::string& start_request) override {
    return std::make_unique<Runner>(launcher_->launch(name, start_request), task_);
  }

 private:
  struct Runner final : custom::Runner {
    Runner(std::unique_ptr<custom::Runner> runner, Task& task) : runner(std::move(runner)), task(task) {}

    void submit(custom::Job job) override { runner->submit(std::move(job)); }
    std::optional<custom::Outcome> take(Micros longest_wait) override {
      std::optional<custom::Outcome> outcome = runner->take(longest_wait);
      if (!outcome) task.while_waiting();
      return outcome;
    }

    std::unique_ptr<custom::Runner> runner;
    Task& task;
  };

  std::shared_ptr<custom::Launcher> launcher_;
  Task& task_;
};

}  // namespace

StepCounts counts_of(const dataflow::Flow& flow, std::size_t node) {
  const operators::Operator& op = *flow.plan().nodes[node].op;
  return {dataflow::rows_into(flow, node), op.counters().rows_out, op.held(), op.counters().evicted,
          op.counters().dropped};
}

Result<std::unique_ptr<Task>> make_task(Context& context, const InstanceSpec& spec,
                                        const std::atomic<bool>& stopping) {
  if (spec.kind == StageKind::Select) return make_select_task(context, spec, stopping);
  if (spec.kind == StageKind::Echo) return make_echo_task(context, spec, stopping);
  std::unique_ptr<PlanTask> task =
      spec.kind == StageKind::Keyed ? make_keyed_task(context) : make_message_task(context);
  WEIR_TRY(task->open(spec, stopping));
  return task;
}

Result<> PlanTask::open(const InstanceSpec& spec, const std::atomic<bool>& stopping) {
  Hosting hosting = context_.hosting(stopping);
  hosting.programs.launcher = std::make_shared<WatchedLauncher>(hosting.programs.launcher, *this);
  rule_ = WEIR_TRY(LoadedRule::load(*spec.deployment, *this, hosting));
  const plan::Plan& plan = rule_->plan();
  stage_ = &rule_->stages.at(spec.stage_index);
  writer_ = std::make_unique<ChunkWriter>(columns_leaving(plan, stage_->nodes.back()));
  plan.nodes[stage_->nodes.back()].op->connect(writer_.get());
  in_arrival_order = !stage_->is_window && !stage_->merger;
  goes_by_time = cluster::goes_by_time(plan);
  clocks_run = plan.sources.front().rules.advances_when_idle;
  moves = stage_->moves;
  latency = plan.latency;
  return {};
}

Result<> PlanTask::follow(const InstanceSpec& spec) {
  rule_names_ = spec.rules;
  return {};
}

void PlanTask::on_rejected(const dataflow::Flow& flow, const dataflow::Rejection& rejection) {
  if (replaying || &flow != rule_->flow) return;
  for (const std::string& name : rule_names_)
    context_.publish_rejection(dataflow::rejected_topic(name), rejection.to_json());
}

void PlanTask::add_status(WorkStatus& status) const {
  const dataflow::Flow& flow = *rule_->flow;
  for (const std::size_t node : stage_->nodes) status.steps.push_back(counts_of(flow, node));
  for (const dataflow::Verdict reason : dataflow::kReasons) {
    status.rejected.push_back(flow.rejected(reason).count);
    for (const dataflow::Rejection& rejection : flow.rejected(reason).recent)
      status.rejected_samples.push_back(rejection.to_json());
  }
  for (const dataflow::MissingField& field : dataflow::missing_fields(flow))
    status.missing.push_back(
        {field.name, field.rows, field.never_seen, field.nearest, dataflow::describe_never_seen(field)});
  status.messages = dataflow::rows_read(flow);
  status.rows_out = writer_->counters().rows_in;
  status.unusable = dataflow::unusable_values(flow);
  dataflow::RaisedAlarms alarms = dataflow::raised_alarms(flow);
  status.raised = alarms.count;
  status.alarms = std::move(alarms.listed);
  set_warnings(status);
}

void PlanTask::set_warnings(WorkStatus& status) const {
  const dataflow::Flow& flow = *rule_->flow;
  status.warnings = dataflow::limit_warnings(flow);
  for (std::string& warning : dataflow::program_warnings(flow)) status.warnings.push_back(std::move(warning));
  status.restarting = dataflow::is_restarting(flow);
}

StoredState StoredState::from(operators::Snapshot snapshot) {
  StoredState stored{std::move(snapshot.shared), {}, {}};
  for (auto& [group, bytes] : snapshot.groups) {
    stored.groups.push_back(group);
    stored.group_states.push_back(std::move(bytes));
  }
  return stored;
}

void StoredState::add_to(operators::Snapshot& snapshot, GroupRange range) const {
  snapshot.shared = shared;
  for (std::size_t i = 0; i < std::min(groups.size(), group_states.size()); ++i) {
    if (range.from <= groups[i] && groups[i] < range.to) snapshot.groups[groups[i]] = group_states[i];
  }
}

}  // namespace weir::cluster
