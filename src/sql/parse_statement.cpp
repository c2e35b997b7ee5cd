#include "sql/grammar.h"

namespace weir::sql {
namespace {

struct ObjectWord {
  ObjectKind kind;
  std::string_view singular, plural;
};
constexpr ObjectWord kObjectWords[] = {{ObjectKind::Stream, "STREAM", "STREAMS"},
                                       {ObjectKind::Table, "TABLE", "TABLES"},
                                       {ObjectKind::Rule, "RULE", "RULES"},
                                       {ObjectKind::Function, "FUNCTION", "FUNCTIONS"},
                                       {ObjectKind::Function, "MACRO", "MACROS"}};

}  // namespace

std::vector<Statement> Grammar::statements() {
  std::vector<Statement> all;
  while (!in_.is(Token::Kind::End)) {
    if (in_.accept(";")) continue;
    all.push_back(statement());
    if (in_.is(Token::Kind::End) || in_.accept(";")) continue;
    const char* hint = in_.at("INTO") ? "only a rule has outputs: CREATE RULE name AS SELECT ... INTO ..."
                       : in_.at_any({"CREATE", "SELECT"}) ? "end the statement before it with ';'"
                                                          : "";
    in_.fail_expecting("the end of the statement", hint);
  }
  return all;
}

Statement Grammar::statement() {
  Statement statement;
  const Span start = in_.here();
  for (const std::string_view verb : {"INSERT", "UPDATE", "DELETE"})
    in_.refuse(verb, "rows come from topics and files, and leave through CREATE RULE ... INTO");
  in_.refuse("ALTER", "use CREATE OR REPLACE");
  if (in_.accept("CREATE")) {
    create(statement);
  } else if (in_.accept("DROP")) {
    statement.kind = Statement::Kind::Drop;
    statement.object = object_kind();
    statement.if_exists = in_.accept("IF EXISTS");
    statement.name = in_.name("a name");
  } else if (const bool pause = in_.accept("PAUSE"); pause || in_.accept("RESUME")) {
    statement.kind = pause ? Statement::Kind::Pause : Statement::Kind::Resume;
    in_.expect("RULE");
    statement.name = in_.name("a rule's name");
  } else if (in_.accept("SHOW")) {
    show(statement);
  } else if (in_.accept("EXPLAIN")) {
    statement.kind = Statement::Kind::Explain;
    if (in_.accept("RULE"))
      statement.name = in_.name("a rule's name");
    else
      statement.query = query();
  } else {
    statement.query = query();
  }
  statement.span = in_.since(start);
  return statement;
}

ObjectKind Grammar::object_kind() {
  in_.refuse("VIEW", "a named query is a STREAM");
  for (const ObjectWord& word : kObjectWords)
    if (in_.accept(word.singular)) return word.kind;
  in_.fail_expecting("STREAM, TABLE, RULE or FUNCTION");
  return ObjectKind::Rule;
}

void Grammar::create(Statement& statement) {
  statement.kind = Statement::Kind::Create;
  statement.or_replace = in_.accept("OR");
  if (statement.or_replace) in_.expect("REPLACE");
  statement.object = object_kind();
  statement.if_exists = in_.accept("IF NOT EXISTS");
  statement.name = in_.name("a name");
  if (statement.object == ObjectKind::Function) {
    in_.expect("(");
    if (!in_.at(")")) statement.parameters = names("a parameter");
    in_.close(")");
    in_.expect("AS");
    statement.body = expression();
    return substitute_windows();
  }
  if (in_.at("(")) in_.fail_expecting("AS", "columns are not declared: they come from the SELECT");
  if (in_.at("-")) in_.fail_expecting("AS", "a name with '-' in it needs double quotes");
  in_.expect("AS");
  statement.query = query();
  if (statement.object == ObjectKind::Table && in_.accept("KEY")) statement.key = bracketed_names("a column");
  if (statement.object == ObjectKind::Rule) rule_outputs(statement);
}

void Grammar::rule_outputs(Statement& statement) {
  if (!in_.accept("INTO")) return in_.fail_expecting("INTO and where the rule's rows go");
  do {
    if (!in_.at("(", 1))
      return in_.fail_expecting("an output", "write topic('...'), file('...') or http('...')");
    statement.sinks.push_back(function_call());
  } while (in_.more_items());
  if (!in_.accept("WITH")) return;
  in_.expect("(");
  do statement.options.push_back(named_argument(statement.options));
  while (in_.more_items());
  in_.close(")");
}

void Grammar::show(Statement& statement) {
  statement.kind = Statement::Kind::Show;
  for (const ObjectWord& word : kObjectWords) {
    statement.object = word.kind;
    if (in_.accept(word.plural)) return;
  }
  in_.accept("CREATE");
  statement.object = object_kind();
  statement.name = in_.name("a name");
}

std::vector<Name> Grammar::names(std::string_view what) {
  std::vector<Name> all;
  do all.push_back(in_.name(what));
  while (in_.more_items());
  return all;
}

std::vector<Name> Grammar::bracketed_names(std::string_view what) {
  const bool bracketed = in_.accept("(");
  std::vector<Name> all = names(what);
  if (bracketed) in_.close(")");
  return all;
}

}  // namespace weir::sql
