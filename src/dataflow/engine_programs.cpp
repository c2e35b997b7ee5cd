// The part of Engine that deals with operators whose work is done by users' programs.
#include "custom/user_operator.h"
#include "dataflow/engine.h"

namespace weir::dataflow {

std::vector<ProgramAnswers> Engine::poll_programs() {
  std::vector<ProgramAnswers> found;
  for (Flow* flow : program_flows_) {
    const std::vector<custom::UserOperator*>& operators = flow->plan().user_operators;
    for (std::size_t index = 0; index < operators.size() && !flow->paused; ++index) {
      if (std::optional<std::string> answers = operators[index]->poll())
        found.push_back({flow, index, std::move(*answers)});
    }
  }
  return found;
}

bool Engine::apply(const ProgramAnswers& answers) {
  Flow& flow = *answers.flow;
  if (answers.index >= flow.plan().user_operators.size()) return false;
  advance(now_);
  turn_.width = flow.plan().names.size();
  turn_.arrival = now_;
  const bool applied = flow.plan().user_operators[answers.index]->apply(answers.bytes, turn_);
  schedule(flow);
  if (flow.kind() == Flow::Kind::Table) on_table_changed(flow.plan().root());
  advance(now_);
  return applied;
}

}  // namespace weir::dataflow
