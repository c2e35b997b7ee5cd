#pragma once

#include "dataflow/engine.h"
#include "dataflow/finite_input.h"
#include "plan/planner.h"

namespace weir::dataflow {

// SQL text, parsed.
struct Script {
  static Result<Script> parse(std::string text, std::string origin);
  // The error with its line, column and caret in its message.
  Error locate(const Error& error) const;

  std::shared_ptr<const std::string> text;
  std::string origin;
  std::vector<sql::Statement> statements;
};

// A stream, table, rule or function that has been created.
struct Object {
  sql::ObjectKind kind = sql::ObjectKind::Rule;
  std::string name;
  std::string sql;
  std::string file;  // The rule file that defines it; empty if it came through the API.
  std::vector<std::string> uses;
  std::unique_ptr<Flow> flow;  // For a rule or a table.
};

// "rule too_hot"
std::string object_key(sql::ObjectKind kind, std::string_view name);
std::string_view name_of(sql::ObjectKind kind);

// Objects to create or replace, and others to drop, all together or not at all.
struct Edit {
  struct Put {
    const Script* script = nullptr;
    const sql::Statement* statement = nullptr;
    std::string file;
  };
  std::vector<Put> puts;
  std::vector<std::string> drops;  // Keys.
  bool restoring = false;          // It was accepted once: skip the checks, and read no file.
  std::optional<custom::Declarations> user_operators;  // If they change.
};

struct Change {
  enum class Result { Created, Replaced, Dropped };
  sql::ObjectKind kind = sql::ObjectKind::Rule;
  std::string name;
  Result result = Result::Created;
  std::optional<bool> kept_state;  // If what was replaced had any.
};

struct ProgramOptions {
  plan::PlanOptions planning;
  bool with_json = false;
  // Each may be empty. `trusted` is whether the SQL came from a file.
  std::function<Result<void>(const plan::Plan& plan, Flow::Kind kind, bool trusted)> check_plan;
  FileCheck check_untrusted_file;
  std::function<bool(const Flow& flow)> runs_elsewhere;
};

// The objects that exist, and their flows in an engine. Its errors are located already.
class Program {
 public:
  Program(Outputs& outputs, ProgramOptions options) : engine_(outputs), options_(std::move(options)) {}

  // What the statement, a CREATE or a DROP, would do; nothing, for IF [NOT] EXISTS.
  Result<Edit> edit_for(const Script& script, const sql::Statement& statement, const std::string& file) const;
  // Makes the objects from files be just those that these scripts create.
  Result<Edit> edit_for_files(std::span<const Script> scripts) const;
  // Whatever uses a replaced object is planned again. A flow keeps its state if its stateful part is
  // unchanged.
  Result<std::vector<Change>> apply(const Edit& edit);
  // Plans it and leaves all as it was. It reads no table's files.
  Result<void> check(const Edit& edit);

  Result<const Object*> find(const Script& script, const sql::Statement& statement) const;
  const std::map<std::string, Object>& objects() const { return objects_; }
  const custom::Declarations& user_operators() const { return catalog_.user_operators; }
  // A flow for a SELECT or EXPLAIN. It is not in the engine.
  Result<std::unique_ptr<Flow>> make_query(const Script& script, const sql::Statement& statement,
                                           std::string name, Outputs& outputs, bool trusted) const;
  // Reads a table's files again. On failure it keeps the rows that it had.
  Result<void> fill_table(const Object& table, const operators::Snapshot* instead = nullptr);

  Engine& engine() { return engine_; }
  const Engine& engine() const { return engine_; }

 private:
  class Draft;
  Result<void> read_files(Flow& table, bool trusted);

  Engine engine_;
  ProgramOptions options_;
  plan::Catalog catalog_;
  std::map<std::string, Object> objects_;
  std::map<std::string, std::set<std::string>> users_;
};

}  // namespace weir::dataflow
