#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/result.h"
#include "data/owned_value.h"

// The syntax tree. Spans index the text that was parsed. Nodes are immutable, so they are shared freely.
namespace weir::sql {

struct Name {
  std::string text;  // Empty where an optional name was left out.
  bool quoted = false;
  Span span;
};

struct Expr;
struct Query;
using ExprPtr = std::shared_ptr<const Expr>;
using QueryPtr = std::shared_ptr<const Query>;

// `name => value`; the name is in lower case.
struct NamedArg {
  Name name;
  ExprPtr value;
};

struct OrderItem {
  ExprPtr expr;
  bool descending = false;
  bool nulls_first = false;
};

// OVER (...). A frame always ends at the current row. A named WINDOW is already substituted.
struct Over {
  std::vector<ExprPtr> partition_by;
  std::vector<OrderItem> order_by;
  bool range = false;
  ExprPtr preceding;  // Null for UNBOUNDED, or no frame.
};

struct Expr {
  enum class Kind {
    Literal,    // `literal`; INTERVAL and TIMESTAMP literals too.
    Column,     // `name`
    Member,     // args[0].name, which is also how `table.column` parses.
    Subscript,  // args[0][args[1]]
    Call  // Functions, and operators under their own names. `name` is in lower case. count(*) has no args.
  };
  Kind kind = Kind::Literal;
  Span span;
  OwnedValue literal;
  Name name;
  std::vector<ExprPtr> args;
  std::vector<NamedArg> named_args;
  bool distinct = false;
  ExprPtr filter;
  std::optional<Over> over;
  int height = 1;
};

struct SelectItem {
  ExprPtr expr;  // Null for `*`.
  Name alias;
  std::string text;           // As written.
  Name star_of;               // `t.*`
  std::vector<Name> exclude;  // `* EXCLUDE (a, b)`
  Span span;
};

struct Pattern {
  enum class Kind { Variable, Sequence, Alternation, Repeat };
  Kind kind = Kind::Variable;
  Name variable;
  std::vector<Pattern> parts;  // PERMUTE is already spelt out as an alternation.
  std::uint32_t min = 1;
  std::optional<std::uint32_t> max;
  bool reluctant = false;
  Span span;
};

struct MatchRecognize {
  enum class Skip { PastLastRow, ToNextRow, ToFirst, ToLast };
  struct Definition {
    Name variable;
    ExprPtr condition;
  };
  std::vector<SelectItem> partition_by;
  std::vector<OrderItem> order_by;
  std::vector<SelectItem> measures;
  bool all_rows = false;
  Skip skip = Skip::PastLastRow;
  Name skip_to;
  Pattern pattern;
  ExprPtr within;
  std::vector<Definition> definitions;
};

struct From;
using FromPtr = std::shared_ptr<const From>;

struct From {
  enum class Kind {
    Named,     // `name`: a stream, a table or a WITH query.
    Function,  // `call`: topic(), file(), unnest(). 'x.csv' is already file('x.csv').
    Subquery,  // `query`
    Join,      // `left`, `right`; a comma or CROSS JOIN has neither `on` nor `using_columns`.
    Match      // `left` MATCH_RECOGNIZE (`match`)
  };
  Kind kind = Kind::Named;
  Span span;
  Name alias;
  Name name;
  ExprPtr call;
  QueryPtr query;
  FromPtr left, right;
  bool outer = false;  // LEFT
  bool asof = false;
  ExprPtr on;
  std::vector<Name> using_columns;
  std::shared_ptr<const MatchRecognize> match;
};

// ALARM [BY k] WHEN cond [FOR d] [CLEAR WHEN cond [FOR d]], or ALARM [BY k] WHEN SILENT FOR d [EXPECT table].
struct Alarm {
  std::vector<ExprPtr> by;
  ExprPtr when;  // Null for SILENT.
  ExprPtr hold;
  ExprPtr clear_when;
  ExprPtr clear_hold;
  Name expect;
  Span span;
};

struct Select {
  bool distinct = false;
  std::vector<SelectItem> items;
  FromPtr from;  // May be null.
  ExprPtr where;
  std::optional<Alarm> alarm;
  std::vector<ExprPtr> group_by;
  bool group_by_all = false;  // GROUP BY ALL, which a window may follow after a comma.
  ExprPtr having;
  ExprPtr qualify;
  Span span;
};

struct Query {
  struct With {
    Name name;
    QueryPtr query;
  };
  std::vector<With> with;
  std::vector<Select> branches;  // More than one for UNION ALL. A bracketed branch is SELECT * FROM (...).
  std::vector<OrderItem> order_by;
  std::optional<std::uint64_t> limit;
  std::uint64_t offset = 0;
  Span span;
};

enum class ObjectKind { Stream, Table, Rule, Function };

struct Statement {
  enum class Kind { Select, Create, Drop, Pause, Resume, Show, Explain };
  Kind kind = Kind::Select;
  Span span;  // Without the semicolon.
  ObjectKind object = ObjectKind::Rule;
  Name name;  // Empty in SHOW RULES; set in SHOW RULE r and EXPLAIN RULE r.
  bool or_replace = false;
  bool if_exists = false;  // Or IF NOT EXISTS, in CREATE.

  QueryPtr query;                 // Select, Explain of a query, and CREATE of all but a function.
  std::vector<Name> key;          // TABLE ... KEY a, b
  std::vector<ExprPtr> sinks;     // RULE ... INTO a(...), b(...): calls.
  std::vector<NamedArg> options;  // RULE ... WITH (...)
  std::vector<Name> parameters;   // FUNCTION
  ExprPtr body;                   // FUNCTION
};

}  // namespace weir::sql
