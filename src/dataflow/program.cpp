#include "dataflow/program.h"

#include "base/text.h"
#include "sql/parser.h"

namespace weir::dataflow {

using sql::ObjectKind;

Result<Script> Script::parse(std::string text, std::string origin) {
  Script script{std::make_shared<const std::string>(std::move(text)), std::move(origin), {}};
  auto statements = sql::parse_statements(*script.text);
  if (!statements) return Failure(script.locate(statements.error()));
  script.statements = std::move(*statements);
  return script;
}

Error Script::locate(const Error& error) const {
  if (!error.span) return error;
  return {sql::describe_error(error, *text, origin), error.span, {}};
}

std::string_view name_of(ObjectKind kind) {
  constexpr std::string_view kNames[] = {"stream", "table", "rule", "function"};
  return kNames[static_cast<std::size_t>(kind)];
}

std::string object_key(ObjectKind kind, std::string_view name) {
  return fmt::format("{} {}", name_of(kind), to_lower(name));
}

Result<const Object*> Program::find(const Script& script, const sql::Statement& statement) const {
  const auto found = objects_.find(object_key(statement.object, statement.name.text));
  if (found != objects_.end()) return &found->second;
  std::vector<std::string> names;
  for (const auto& [key, object] : objects_) {
    if (object.kind == statement.object) names.push_back(object.name);
  }
  return Failure(
      script.locate({fmt::format("there is no {} '{}'", name_of(statement.object), statement.name.text),
                     statement.name.span, suggest(statement.name.text, names)}));
}

Result<Edit> Program::edit_for(const Script& script, const sql::Statement& statement,
                               const std::string& file) const {
  const std::string key = object_key(statement.object, statement.name.text);
  const auto existing = objects_.find(key);
  const bool exists = existing != objects_.end(), creates = statement.kind == sql::Statement::Kind::Create;
  const auto refuse = [&](std::string why, std::string hint) {
    return Failure(script.locate({std::move(why), statement.name.span, std::move(hint)}));
  };
  if (statement.if_exists && exists == creates) return Edit{};
  if (!creates) WEIR_TRY(find(script, statement));
  if (exists && existing->second.file != file) {
    return refuse(fmt::format("{} comes from {}", key, existing->second.file),
                  "change that file, and send the server SIGHUP");
  }
  if (!creates) return Edit{.drops = {key}};
  if (exists && !statement.or_replace) return refuse(key + " exists already", "use CREATE OR REPLACE");
  return Edit{.puts = {{&script, &statement, file}}};
}

Result<Edit> Program::edit_for_files(std::span<const Script> scripts) const {
  std::map<std::string, Edit::Put> wanted;
  for (const Script& script : scripts) {
    for (const sql::Statement& statement : script.statements) {
      if (statement.kind != sql::Statement::Kind::Create) {
        return Failure(script.locate(
            {"a rule file holds only CREATE statements", statement.span,
             "to keep a SELECT running, write CREATE RULE name AS SELECT ... INTO topic('...')"}));
      }
      const std::string key = object_key(statement.object, statement.name.text);
      if (wanted.contains(key) && statement.if_exists) continue;
      if (wanted.contains(key) && !statement.or_replace)
        return Failure(script.locate({key + " is created twice", statement.name.span, {}}));
      wanted[key] = {&script, &statement, script.origin};
    }
  }
  Edit edit;
  for (const auto& [key, object] : objects_) {
    if (!object.file.empty() && !wanted.contains(key)) edit.drops.push_back(key);
  }
  for (const auto& [key, put] : wanted) {
    const auto existing = objects_.find(key);
    const Span span = put.statement->span;
    const bool same =
        existing != objects_.end() && existing->second.file == put.file &&
        existing->second.sql == std::string_view(*put.script->text).substr(span.offset, span.length);
    if (!same) edit.puts.push_back(put);
  }
  return edit;
}

Result<std::unique_ptr<Flow>> Program::make_query(const Script& script, const sql::Statement& statement,
                                                  std::string name, Outputs& outputs, bool trusted) const {
  Result<plan::Plan> plan = plan::plan_statement({script.text, statement}, catalog_, options_.planning);
  if (!plan) return Failure(script.locate(plan.error()));
  if (const Result<void> allowed =
          options_.check_plan ? options_.check_plan(*plan, Flow::Kind::Query, trusted) : Result<void>{};
      !allowed) {
    return Failure(script.locate(allowed.error()));
  }
  return std::make_unique<Flow>(Flow::Kind::Query, std::move(name), std::move(*plan), outputs);
}

Result<void> Program::read_files(Flow& table, bool trusted) {
  const ReadOptions options{.now = std::max<Timestamp>(engine_.now(), 0),
                            .check_file = trusted ? nullptr : options_.check_untrusted_file};
  return read_finite_sources(table, options, engine_.turn());
}

// A plan that has reached its end cannot run again, so a new one reads the files and the table takes its
// rows.
Result<void> Program::fill_table(const Object& object, const operators::Snapshot* instead) {
  const Script script = WEIR_TRY(Script::parse(object.sql, object_key(object.kind, object.name)));
  Flow fresh(
      Flow::Kind::Table, object.name,
      WEIR_TRY(plan::plan_statement({script.text, script.statements.front()}, catalog_, options_.planning)),
      engine_);
  if (!instead) WEIR_TRY(read_files(fresh, !object.file.empty()));
  if (instead && !fresh.plan().root().load(*instead))
    return fail("the stored rows of table {} are damaged", object.name);
  operators::Table& table = *catalog_.tables.at(to_lower(object.name)).rows;
  table.take_rows_of(static_cast<operators::Table&>(fresh.plan().root()));
  engine_.on_table_changed(table);
  return {};
}

}  // namespace weir::dataflow
