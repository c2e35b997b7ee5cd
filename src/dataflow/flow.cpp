#include "dataflow/flow.h"

#include "base/stored_ranges.h"
#include "plan/udp.h"

namespace weir::dataflow {

Flow::Flow(Kind kind, std::string name, plan::Plan plan, Outputs& outputs, bool with_json)
    : kind_(kind),
      name_(std::move(name)),
      plan_(std::move(plan)),
      outputs_(outputs),
      output_(*this, plan_, outputs, with_json),
      stateful_(plan_.stateful()) {
  plan::make_stages_private(plan_, fmt::format("{} {}", static_cast<int>(kind), name_));
  if (kind != Kind::Table) plan_.root().connect(&output_);
  for (const plan::Source& source : plan_.sources) readers_.emplace_back(*this, source);
}

bool Flow::reads(plan::Source::Kind kind) const {
  return std::any_of(plan_.sources.begin(), plan_.sources.end(),
                     [kind](const plan::Source& source) { return source.kind == kind; });
}

bool Flow::reads_datagrams() const {
  return std::ranges::any_of(plan_.sources, [](const plan::Source& source) { return source.udp != nullptr; });
}

std::string Flow::loss() const {
  for (const plan::Plan::Node& node : plan_.nodes) {
    if (node.op->counters().dropped > 0)
      return node.op->describe(plan_.names) + ": " + node.op->limit_message();
  }
  return {};
}

void Flow::reject(const Rejection& rejection) {
  if (!rejected_) rejected_ = std::make_unique<std::array<Rejected, kReasons.size()>>();
  (*rejected_)[static_cast<std::size_t>(rejection.reason) - 1].add(rejection);
  outputs_.on_rejected(*this, rejection);
}

const Rejected& Flow::rejected(Verdict reason) const {
  static const Rejected none;
  return rejected_ ? (*rejected_)[static_cast<std::size_t>(reason) - 1] : none;
}

void Flow::begin_save(State& into) {
  for (const Reader& reader : readers_) into.watermarks.push_back(reader.watermark);
  into.operators.reserve(plan_.nodes.size());
  for (const plan::Plan::Node& node : plan_.nodes) {
    if (node.op->stateful()) node.op->begin_save(into.operators.emplace_back());
  }
}

bool Flow::continue_save(std::size_t& budget) {
  return std::all_of(plan_.nodes.begin(), plan_.nodes.end(),
                     [&](const plan::Plan::Node& node) { return node.op->continue_save(budget); });
}

Flow::State Flow::save() {
  State state;
  std::size_t budget = SIZE_MAX;
  begin_save(state);
  continue_save(budget);
  return state;
}

bool Flow::load(const State& state) {
  auto watermark = state.watermarks.begin();
  for (Reader& reader : readers_) {
    if (watermark != state.watermarks.end()) reader.watermark = as_watermark(*watermark++);
  }
  auto snapshot = state.operators.begin();
  for (const plan::Plan::Node& node : plan_.nodes) {
    if (node.op->stateful() && (snapshot == state.operators.end() || !node.op->load(*snapshot++)))
      return false;
  }
  return snapshot == state.operators.end();
}

}  // namespace weir::dataflow
