#pragma once

#include "cluster/definition.h"
#include "operators/core/keyed_operator.h"
#include "operators/core/partial.h"
#include "plan/plan.h"

namespace weir::cluster {

// A part of a plan that can run on a node of its own.
struct Stage {
  StageKind kind = StageKind::Head;
  std::string name;  // A word for it.
  std::string signature;
  std::vector<std::size_t> nodes;  // Of the plan, each after its inputs. The last gives the stage's rows.
  std::vector<operators::KeyedOperator*> keyed;
  bool moves = true;       // All of its state can be saved.
  bool splits = false;     // Its key groups can be spread over instances.
  bool is_window = false;  // Its result depends on neither the order of its input nor when it began.
  // In the stage after the head, if the head may send summaries in place of rows.
  operators::Mergeable* merger = nullptr;
};

// From the sources on. What follows the last stage keeps no state, and runs wherever the output is wanted.
std::vector<Stage> split_into_stages(const plan::Plan& plan);

std::vector<std::size_t> nodes_in_order(const plan::Plan& plan);
// The node that a rule runs on by itself, without NATS, because all that it reads is pinned there.
std::optional<std::string> sole_node_of(const plan::Plan& plan);

// The columns of the rows that leave a node, in an order that does not depend on how the query was written.
operators::ColumnList columns_leaving(const plan::Plan& plan, std::size_t node);
bool goes_by_time(const plan::Plan& plan);

}  // namespace weir::cluster
