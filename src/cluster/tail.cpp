#include "cluster/tail.h"

namespace weir::cluster {

Result<Tail> Tail::open(const Deployment& deployment, dataflow::Outputs& outputs, const Hosting& hosting) {
  Tail tail;
  tail.rule_ = WEIR_TRY(LoadedRule::load(deployment, outputs, hosting));
  // Or the engine would keep what the rule publishes, for the rule to read.
  tail.rule_->program.engine().remove(*tail.rule_->flow);
  const plan::Plan& plan = tail.rule_->plan();
  const std::size_t last = tail.rule_->stages.back().nodes.back();
  tail.columns_ = columns_leaving(plan, last);
  tail.turn_.width = plan.names.size();
  const auto next = std::ranges::find(plan.nodes, std::vector{last}, &plan::Plan::Node::inputs);
  tail.entry_ = next == plan.nodes.end() ? &tail.rule_->flow->output() : next->op.get();
  return tail;
}

void Tail::add_status(WorkStatus& status) const {
  const std::vector<std::size_t> nodes = nodes_in_order(rule_->plan());
  for (auto node = std::ranges::find(nodes, rule_->stages.back().nodes.back()) + 1; node != nodes.end();
       ++node)
    status.steps.push_back(counts_of(*rule_->flow, *node));
  status.rows_out = rule_->flow->output().counters().rows_out;
}

Result<> Tail::take(const Chunk& chunk) {
  turn_.arena.reset();
  turn_.arrival = chunk.arrival;
  const Batch batch = WEIR_TRY(read_rows(chunk, columns_, turn_.width, turn_.arena));
  if (batch.rows > 0) entry_->push(batch, kLongAgo, turn_);
  return {};
}

}  // namespace weir::cluster
