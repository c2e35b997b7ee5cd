#include "cli/run/script_runner.h"

#include "connectors/sink_options.h"
#include "dataflow/listing.h"
#include "programs/launcher.h"

namespace weir::cli {
namespace {

using Kind = sql::Statement::Kind;

Result<void> check_sinks(const plan::Plan& plan, dataflow::Flow::Kind, bool) {
  for (const plan::Sink& sink : plan.sinks) {
    if (sink.kind != plan::Sink::Kind::Topic) WEIR_TRY(connectors::read_sink_options(sink));
  }
  return {};
}

}  // namespace

ScriptRunner::ScriptRunner(const dataflow::Script& script, RunOutputs& outputs, operators::Limits limits,
                           std::span<const programs::OperatorSettings> user_operators)
    : script_(script),
      user_operators_(programs::declarations_of(user_operators)),
      program_(
          outputs,
          {.planning = {.input_ends = true,
                        .limits = limits,
                        .hosting = {.launcher = programs::make_launcher(user_operators), .gives_up = true}},
           .with_json = true,
           .check_plan = check_sinks}) {}

Result<void> ScriptRunner::plan() {
  WEIR_TRY(program_.apply({.user_operators = user_operators_}));
  for (const sql::Statement& statement : script_.statements) WEIR_TRY(take(statement));
  return {};
}

Result<void> ScriptRunner::take(const sql::Statement& statement) {
  if (statement.kind == Kind::Create || statement.kind == Kind::Drop) {
    WEIR_TRY(program_.apply(WEIR_TRY(program_.edit_for(script_, statement, "this script"))));
  } else if (statement.kind == Kind::Pause || statement.kind == Kind::Resume) {
    engine().set_paused(*WEIR_TRY(program_.find(script_, statement))->flow, statement.kind == Kind::Pause);
  } else if (statement.kind == Kind::Select) {
    auto& query = queries_[&statement] =
        WEIR_TRY(program_.make_query(script_, statement, std::to_string(queries_.size()), engine(), true));
    engine().add(*query);
    engine().start(*query);
  } else {
    const std::vector<std::string> rows =
        WEIR_TRY(dataflow::show_or_explain(program_, script_, statement, true));
    answers_.insert(answers_.end(), rows.begin(), rows.end());
  }
  return {};
}

std::vector<dataflow::Flow*> ScriptRunner::flows() const {
  std::vector<dataflow::Flow*> flows;
  std::set<const dataflow::Flow*> listed;
  for (const sql::Statement& statement : script_.statements) {
    if (const auto query = queries_.find(&statement); query != queries_.end())
      flows.push_back(query->second.get());
    const auto object = program_.objects().find(dataflow::object_key(statement.object, statement.name.text));
    if (object == program_.objects().end() || !object->second.flow) continue;
    if (listed.insert(object->second.flow.get()).second) flows.push_back(object->second.flow.get());
  }
  return flows;
}

}  // namespace weir::cli
