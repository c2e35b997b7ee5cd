// The part of Engine that deals with operators whose work is done on other threads.
#include "dataflow/engine.h"
#include "operators/replicas/replicated.h"

namespace weir::dataflow {
namespace {

constexpr std::size_t kMaxBacklogRows = 65'536;
constexpr Micros kMaxBacklogAge = kSecond;

}  // namespace

void Engine::use_workers(operators::Workers& workers) {
  workers_ = &workers;
  for (const Flow* flow : flows_) set_up_replicas(*flow);
}

// Output that comes back at its own pace would make a later join, union or rule see a different order on each
// run, so in front of those the replicas finish each batch before the engine goes on.
void Engine::set_up_replicas(const Flow& flow) {
  if (!workers_ || flow.plan().replicated.empty()) return;
  const std::vector<plan::Plan::Node>& nodes = flow.plan().nodes;
  std::vector<bool> waits(nodes.size(), chained_flows_.contains(&flow));
  for (std::size_t index = nodes.size(); index-- > 0;) {
    for (const std::size_t input : nodes[index].inputs)
      waits[input] = waits[index] || nodes[index].op->depends_on_timing();
    if (auto* replicated = dynamic_cast<operators::Replicated*>(nodes[index].op.get())) {
      replicated->use_workers(workers_);
      replicated->set_waits(waits[index]);
    }
  }
}

void Engine::collect(bool all) {
  for (Flow* flow : std::exchange(busy_flows_, {})) {
    const std::vector<operators::Replicated*>& operators = flow->plan().replicated;
    for (operators::Replicated* each : operators) each->collect(turn_, all);
    schedule(*flow);
    if (std::none_of(operators.begin(), operators.end(), std::mem_fn(&operators::Replicated::is_busy)))
      busy_flows_.erase(flow);
  }
  flush();
}

bool Engine::is_behind() const {
  for (const Flow* flow : busy_flows_) {
    for (const operators::Replicated* each : flow->plan().replicated) {
      const bool is_slow = each->backlog_rows() > operators::kBatchRows &&
                           each->backlog_age() > kMaxBacklogAge + *flow->plan().latency;
      if (is_slow || each->backlog_rows() > kMaxBacklogRows) return true;
    }
  }
  return false;
}

}  // namespace weir::dataflow
