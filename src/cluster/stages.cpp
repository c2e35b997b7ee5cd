#include "cluster/stages.h"

#include "custom/user_operator.h"

namespace weir::cluster {
namespace {

using operators::KeyedOperator;

bool is_plain_step(const plan::Plan::Node& node) {
  return node.inputs.size() == 1 && !node.op->stateful() && !node.op->depends_on_timing();
}

void collect(const plan::Plan& plan, std::size_t node, std::vector<std::size_t>& nodes) {
  for (const std::size_t input : plan.nodes[node].inputs) collect(plan, input, nodes);
  nodes.push_back(node);
}

bool is_chain(const plan::Plan& plan, std::span<const std::size_t> nodes) {
  const auto meets = [&](std::size_t node) {
    return plan.nodes[node].inputs.size() > 1 || plan.nodes[node].op->depends_on_timing();
  };
  return plan.sources.size() == 1 && plan.watched_tables.empty() && std::ranges::none_of(nodes, meets);
}

std::string text_of(const plan::Plan& plan, const Stage& stage) {
  std::string text;
  for (const std::size_t node : stage.nodes) {
    if (const std::optional<std::size_t> index = plan.nodes[node].source) {
      const plan::Source& source = plan.sources[*index];
      text += fmt::format("{} {} {}\n", source.identity,
                          source.condition ? plan.names.sql(source.condition) : "", source.rejects_by_time);
    }
    text += plan.nodes[node].op->describe(plan.names) + '\n';
  }
  return text + plan.names.list(columns_leaving(plan, stage.nodes.back()));
}

// It goes into the names of logs.
std::string word_for(const KeyedOperator& op, const plan::Plan& plan) {
  constexpr std::size_t kLongest = 24;
  const auto* own = dynamic_cast<const custom::UserOperator*>(&op);
  const std::string text = (own ? own->declaration().name : op.describe(plan.names)).substr(0, kLongest);
  const auto end =
      std::ranges::find_if(text, [](char each) { return (each < 'a' || each > 'z') && each != '_'; });
  return end == text.begin() ? "step" : std::string(text.begin(), end);
}

bool can_be_saved(const plan::Plan& plan, const Stage& stage) {
  return std::ranges::all_of(stage.nodes, [&](std::size_t node) {
    const auto* own = dynamic_cast<const custom::UserOperator*>(plan.nodes[node].op.get());
    return !own || own->declaration().stateless || own->declaration().snapshots;
  });
}

void describe_keyed(const plan::Plan& plan, Stage& stage) {
  for (const std::size_t node : stage.nodes) {
    if (auto* keyed = dynamic_cast<KeyedOperator*>(plan.nodes[node].op.get())) stage.keyed.push_back(keyed);
  }
  stage.name = stage.keyed.empty() ? "order" : word_for(*stage.keyed.front(), plan);
  stage.moves = can_be_saved(plan, stage);
  if (stage.keyed.size() != 1 || !stage.moves) return;
  const KeyedOperator* keyed = stage.keyed.front();
  // Keys are taken from the stage's input, so nothing before the operator may compute them.
  for (const std::size_t node : stage.nodes) {
    const operators::Operator* op = plan.nodes[node].op.get();
    stage.splits = op == keyed;
    if (op == keyed || (!op->stateful() && op->describe(plan.names) != "compute")) break;
  }
  stage.is_window = plan.nodes[stage.nodes.front()].op.get() == keyed &&
                    (stage.name == "tumble" || stage.name == "hop") && !keyed->takes_rows_in_time_order();
}

// Rows from several instances come in no order, so a stage begins only where nothing relies on the order that
// an earlier step has made.
std::vector<Stage> split_chain(const plan::Plan& plan, std::span<const std::size_t> nodes) {
  std::vector<Stage> stages(1);
  stages.front().name = "read";
  bool must_stay = false;
  for (const std::size_t index : nodes) {
    const plan::Plan::Node& node = plan.nodes[index];
    if (node.op->stateful()) {
      if (!must_stay || stages.size() == 1) stages.push_back({.kind = StageKind::Keyed});
      must_stay = false;
    }
    stages.back().nodes.push_back(index);
    must_stay |= node.order_is_relied_on;
  }
  for (Stage& stage : std::span(stages).subspan(1)) describe_keyed(plan, stage);
  return stages;
}

// A user's operator is given its rows in time order, but by merging it declares that it can do without.
operators::Mergeable* merger_of(const Stage& stage) {
  if (!stage.splits) return nullptr;
  KeyedOperator* keyed = stage.keyed.front();
  auto* merger = dynamic_cast<operators::Mergeable*>(keyed);
  const bool takes_any_order = stage.is_window || dynamic_cast<custom::UserOperator*>(keyed) != nullptr;
  return merger && takes_any_order && merger->make_partial() ? merger : nullptr;
}

}  // namespace

std::vector<std::size_t> nodes_in_order(const plan::Plan& plan) {
  std::vector<std::size_t> nodes;
  collect(plan, plan.nodes.size() - 1, nodes);
  return nodes;
}

std::optional<std::string> sole_node_of(const plan::Plan& plan) {
  const std::string& node = plan.sources.front().node;
  const bool is_sole = !node.empty() && std::ranges::all_of(plan.sources, [&](const plan::Source& each) {
    return each.node == node;
  });
  return is_sole ? std::optional(node) : std::nullopt;
}

operators::ColumnList columns_leaving(const plan::Plan& plan, std::size_t node) {
  return plan.names.sorted(plan.nodes[node].wanted);
}

bool goes_by_time(const plan::Plan& plan) {
  return std::ranges::any_of(plan.sources, &plan::Source::rejects_by_time);
}

std::vector<Stage> split_into_stages(const plan::Plan& plan) {
  std::size_t top = plan.nodes.size() - 1;
  std::vector<std::size_t> nodes = nodes_in_order(plan);
  const bool chain = is_chain(plan, nodes);
  if (!chain || plan.stateful()) {
    for (; is_plain_step(plan.nodes[top]); top = plan.nodes[top].inputs.front()) nodes.pop_back();
  }
  if (!chain) {
    std::vector<Stage> stages = {{.kind = StageKind::Select, .name = "select"},
                                 {.kind = StageKind::Whole, .name = "join", .nodes = nodes}};
    stages[1].moves = can_be_saved(plan, stages[1]);
    stages[0].signature = stages[1].signature = short_hash(text_of(plan, stages[1]));
    return stages;
  }
  std::vector<Stage> stages = split_chain(plan, nodes);
  std::string text;
  if (stages.size() > 1) stages[1].merger = merger_of(stages[1]);
  // Only that operator can read its summaries.
  if (stages.size() > 1 && stages[1].merger) text = stages[1].keyed.front()->describe(plan.names);
  for (Stage& stage : stages) stage.signature = short_hash(text += '\n' + text_of(plan, stage));
  return stages;
}

}  // namespace weir::cluster
