#include "server/console/rule_views.h"

#include "data/json_object.h"
#include "server/json_response.h"

namespace weir::server {
namespace {

using Kind = sql::Statement::Kind;

constexpr std::size_t kMaxAlarms = 500;

std::string to_json(Span span) {
  return JsonObject().add("offset", span.offset).add("length", span.length).take();
}

std::string to_json(const sql::Statement& statement) {
  constexpr std::string_view kKinds[] = {"select", "create", "drop", "pause", "resume", "show", "explain"};
  JsonObject json;
  json.add("statement", kKinds[static_cast<std::size_t>(statement.kind)]);
  if (!statement.name.text.empty())
    json.add("kind", dataflow::name_of(statement.object)).add("name", statement.name.text);
  if (statement.query) json.add_json("query", to_json(statement.query->span));
  return json.take();
}

// The CREATEs are planned together, so that one may use another. A SELECT is planned only if it stands
// alone, since it may use what they would make.
Result<> plan(dataflow::Program& program, const dataflow::Script& script) {
  dataflow::Edit all;
  for (const sql::Statement& statement : script.statements) {
    if (statement.kind == Kind::Select && script.statements.size() == 1)
      WEIR_TRY(program.make_query(script, statement, "", program.engine(), false));
    if (statement.kind == Kind::Drop) return {};
    if (statement.kind != Kind::Create) continue;
    const dataflow::Edit edit = WEIR_TRY(program.edit_for(script, statement, ""));
    all.puts.insert(all.puts.end(), edit.puts.begin(), edit.puts.end());
  }
  return all.puts.empty() ? Result<>{} : program.check(all);
}

}  // namespace

net::HttpResponse list_alarms(const dataflow::Program& program, const cluster::Overview* cluster) {
  std::vector<std::string> listed;
  std::size_t raised = 0;
  for (const auto& [key, rule] : program.objects()) {
    if (rule.kind != sql::ObjectKind::Rule) continue;
    const dataflow::RaisedAlarms alarms =
        cluster && rule.flow->elsewhere ? cluster->alarms_of(rule) : dataflow::raised_alarms(*rule.flow);
    raised += alarms.count;
    // Its own members follow these.
    std::string start = JsonObject().add("rule", rule.name).add("paused", rule.flow->paused).take();
    start.back() = ',';
    for (const std::string& alarm : alarms.listed) {
      if (listed.size() < kMaxAlarms) listed.push_back(start + alarm.substr(1));
    }
  }
  return json_response(JsonObject().add("raised", raised).add_array("alarms", listed).take());
}

net::HttpResponse check_sql(dataflow::Program& program, std::string text) {
  const Result<dataflow::Script> script = dataflow::Script::parse(std::move(text), "");
  const Result<> planned = script ? plan(program, *script) : Failure(script.error());
  std::vector<std::string> statements;
  if (script) {
    for (const sql::Statement& statement : script->statements) statements.push_back(to_json(statement));
  }
  JsonObject json;
  json.add("ok", planned.has_value()).add_array("statements", statements);
  if (!planned) {
    const Error& error = planned.error();
    json.add("error", error.hint.empty() ? error.message : error.message + "\n  hint: " + error.hint);
    // An empty span at the start stands for no place in this text.
    if (error.span && error.span->offset + error.span->length > 0) json.add_json("at", to_json(*error.span));
  }
  return json_response(json.take());
}

}  // namespace weir::server
