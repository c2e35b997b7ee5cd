#pragma once

#include <set>

#include "format/row_writer.h"
#include "operators/relational/relational.h"
#include "plan/sink.h"
#include "plan/source.h"

namespace weir::custom {
class UserOperator;
}
namespace weir::operators {
class Replicated;
}

namespace weir::plan {

// A tree of operators, pruned to the columns that it needs and connected, except for the root's output.
struct Plan {
  struct Node {
    std::shared_ptr<operators::Operator> op;
    std::vector<std::size_t> inputs;
    std::optional<std::size_t> source;
    operators::ColumnList wanted;     // Of its output.
    bool order_is_relied_on = false;  // Its output is in time order, and a later step needs that.
  };
  std::vector<Node> nodes;  // Each after its inputs; the root is last.
  std::vector<Source> sources;
  operators::ColumnNames names;

  std::vector<format::OutputColumn> columns;
  operators::Exprs values;  // Of those columns, over the root's output.
  std::vector<Sink> sinks;
  const operators::Limit* limit = nullptr;  // If the root is one.
  std::optional<Micros> latency;
  std::vector<operators::Replicated*> replicated;  // From the sources on.
  std::vector<custom::UserOperator*> user_operators;

  std::set<std::string> uses;  // The definitions that it was built on, as "stream readings".
  std::vector<std::shared_ptr<const operators::Table>>
      watched_tables;  // A change in these is an event for it.

  operators::Operator& root() const { return *nodes.back().op; }
  bool stateful() const;
  std::string describe(std::size_t node) const;
  // A line per operator, from the output down to the sources.
  std::vector<std::string> explain() const;
  // Equal for two plans if one can carry on from the other's state.
  std::string state_signature() const;
};

}  // namespace weir::plan
