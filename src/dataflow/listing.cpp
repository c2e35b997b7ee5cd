#include "dataflow/listing.h"

#include "data/encoding.h"
#include "dataflow/diagnosis.h"

namespace weir::dataflow {
namespace {

Result<std::vector<std::string>> explain(Program& program, const Script& script,
                                         const sql::Statement& statement, bool trusted) {
  if (statement.query)
    return WEIR_TRY(program.make_query(script, statement, "", program.engine(), trusted))->plan().explain();
  const Object* object = WEIR_TRY(program.find(script, statement));
  if (object->flow) return object->flow->plan().explain();
  if (object->kind == sql::ObjectKind::Function) return std::vector{object->sql};
  const Script stream = WEIR_TRY(Script::parse(object->sql, object->name));
  return explain(program, stream, stream.statements.front(), true);
}

}  // namespace

JsonObject describe_object(const Object& object, Timestamp now, bool detailed, const Elsewhere& elsewhere) {
  JsonObject json;
  json.add("name", object.name).add("file", text_or_null(object.file));
  if (object.kind == sql::ObjectKind::Table) json.add("rows", object.flow->plan().root().held());
  if (object.flow && object.flow->elsewhere && elsewhere.add_status) {
    elsewhere.add_status(json, object, detailed);
  } else if (object.flow && (detailed || object.kind == sql::ObjectKind::Rule)) {
    add_status(json, *object.flow, now, detailed);
  }
  if (detailed || object.kind != sql::ObjectKind::Rule) json.add("sql", object.sql);
  return json;
}

Result<std::vector<std::string>> show_or_explain(Program& program, const Script& script,
                                                 const sql::Statement& statement, bool trusted,
                                                 const Elsewhere& elsewhere) {
  std::vector<std::string> rows;
  if (statement.kind == sql::Statement::Kind::Explain) {
    std::vector<std::string> lines = WEIR_TRY(explain(program, script, statement, trusted));
    if (const Object* object = statement.query ? nullptr : WEIR_TRY(program.find(script, statement));
        object && object->flow && object->flow->elsewhere && elsewhere.explain)
      std::ranges::move(elsewhere.explain(*object), std::back_inserter(lines));
    for (const std::string& line : lines) rows.push_back(JsonObject().add("plan", line).take());
  } else if (!statement.name.text.empty()) {
    const Object* object = WEIR_TRY(program.find(script, statement));
    rows.push_back(JsonObject().add("name", object->name).add("sql", object->sql).take());
  } else {
    for (const auto& [key, object] : program.objects()) {
      if (object.kind == statement.object)
        rows.push_back(describe_object(object, program.engine().now(), false, elsewhere).take());
    }
  }
  return rows;
}

}  // namespace weir::dataflow
