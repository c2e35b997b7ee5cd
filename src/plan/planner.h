#pragma once

#include <map>

#include "custom/declaration.h"
#include "plan/plan.h"
#include "sql/ast.h"

namespace weir::plan {

// A statement with the text that its spans index.
struct Definition {
  std::shared_ptr<const std::string> text;
  sql::Statement statement;
};

struct TableInfo {
  std::shared_ptr<operators::Table> rows;
  std::vector<format::OutputColumn> columns;  // One for each of the table's values.
};

// What a query can name. Keys are in lower case.
struct Catalog {
  std::map<std::string, std::shared_ptr<const Definition>, std::less<>> streams, functions;
  std::map<std::string, TableInfo, std::less<>> tables;
  custom::Declarations user_operators;
};

struct PlanOptions {
  bool input_ends = false;  // Topics are read from a capture, so they too can be sorted.
  operators::Limits limits;
  bool replicates = true;  // Whether a `latency` gives keyed operators replicas on threads.
  custom::Hosting hosting;
};

// A SELECT, an EXPLAIN, or a CREATE of a stream, a table or a rule. A table's plan has its operators::Table
// as root.
Result<Plan> plan_statement(const Definition& definition, const Catalog& catalog, PlanOptions options);
// Gives the other functions that it uses.
Result<std::set<std::string>> check_function(const Definition& definition, const Catalog& catalog);

}  // namespace weir::plan
