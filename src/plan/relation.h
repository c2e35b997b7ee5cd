#pragma once

#include <functional>
#include <optional>

#include "format/row_writer.h"
#include "operators/core/columns.h"
#include "sql/ast.h"

// Names, while a query is planned. No schema is declared, so a source gains a column when the query names it.
namespace weir::plan {

using expr::ExprPtr;
using operators::Exprs;

// Called only if the column is used.
using LazyExpr = std::function<ExprPtr()>;
LazyExpr lazy(ExprPtr value);

struct NamedColumn {
  format::OutputColumn shown;
  LazyExpr value;
  bool starred = true;    // `*` includes it.
  bool computed = false;  // An expression, not yet a column of any operator.
};

// Gives the field at a path. If `optional`, the name may turn out to mean something else.
using FieldOpener = std::function<Result<ExprPtr>(const Path& path, Span span, bool optional)>;

// One item of a FROM.
struct Binding {
  std::string alias;
  std::vector<NamedColumn> columns;
  FieldOpener open;  // Empty if those columns are all that there is.
  LazyExpr event_time;
  bool payload_is_fields = false;  // So `payload.x` is the field x.

  const NamedColumn* find(const PathStep& name) const;
};

// Turns an expression into a column of some operator, once.
using Materialiser = std::function<ExprPtr(const ExprPtr& value)>;
// The same names, behind that operator.
Binding materialise(const Binding& binding, const Materialiser& into);

// The rows at one point of a plan: what they are called and what is known of them.
struct Relation {
  std::size_t node = 0;
  std::vector<Binding> bindings;
  // Names in a USING, each with how many bindings lay to its left. Their column stands for both sides'.
  std::vector<std::pair<std::string, std::size_t>> merged;
  LazyExpr event_time;
  LazyExpr arrival;

  ColumnId time = 0;  // What the watermark speaks of.
  // An ASOF JOIN keeps its left side's times, so while `time` is that join's, another can go by them.
  std::optional<ColumnId> asof_time;
  operators::ColumnList asof_left_times;
  std::optional<ColumnId> tie;
  std::optional<ColumnId> spread;
  std::vector<std::size_t> sources;
  bool ordered = false;     // By time.
  bool rearranged = false;  // By ORDER BY or grouping.
  bool finite = false;

  // Null if no binding lists the name.
  Result<ExprPtr> find_listed(const Path& path, Span span) const;
  bool is_open() const;
  Result<ExprPtr> open(const Path& path, Span span, bool optional) const;
  Result<ExprPtr> resolve(const Path& path, Span span) const;
  const Binding* find_binding(std::string_view alias) const;
  // After an operator that gives its rows a new time.
  void set_time(ColumnId column);
};

bool names_match(const PathStep& step, std::string_view name);
Result<ExprPtr> follow(ExprPtr value, const Path& path, std::size_t from);
std::string spell(const Path& path);
Path path_of(const sql::Name& name);

}  // namespace weir::plan
