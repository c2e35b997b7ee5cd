#include "plan/plan.h"

#include <algorithm>

#include "plan/udp.h"

namespace weir::plan {
namespace {

void explain_node(const Plan& plan, std::size_t node, std::size_t depth, std::vector<std::string>& lines) {
  const std::vector<std::size_t>& inputs = plan.nodes[node].inputs;
  const std::string text = plan.describe(node);
  if (text != "compute") lines.push_back(std::string(2 * depth, ' ') + text);
  for (const std::size_t input : inputs)
    explain_node(plan, input, depth + (inputs.size() > 1 ? 1 : 0), lines);
}

void add_signature(const Plan& plan, std::size_t node, bool feeds_state, std::string& signature) {
  feeds_state |= plan.nodes[node].op->stateful();
  const std::optional<std::size_t> source = plan.nodes[node].source;
  if (feeds_state && source) {
    const Source& read = plan.sources[*source];
    signature += read.identity + (read.condition ? " where " + plan.names.sql(read.condition) : "") +
                 stage_signature(read) + '\n';
  } else if (const std::string text = plan.describe(node); feeds_state && text != "compute") {
    signature += text + '\n';
  }
  for (const std::size_t input : plan.nodes[node].inputs) add_signature(plan, input, feeds_state, signature);
}

}  // namespace

bool Plan::stateful() const {
  return std::any_of(nodes.begin(), nodes.end(), [](const Node& node) { return node.op->stateful(); });
}

std::string Plan::describe(std::size_t node) const {
  if (!nodes[node].source) return nodes[node].op->describe(names);
  const Source& source = sources[*nodes[node].source];
  std::string text = source.identity, fields;
  if (source.condition) text += " where " + names.sql(source.condition);
  for (const SourceColumn& column : source.columns) {
    if (column.kind == SourceColumn::Kind::Field) fields += (fields.empty() ? ": " : ", ") + column.name;
  }
  return text + fields;
}

std::vector<std::string> Plan::explain() const {
  std::vector<std::string> lines;
  for (const Sink& sink : sinks) lines.push_back("into " + sink.target);
  std::string output;
  for (std::size_t i = 0; i < values.size(); ++i) {  // A table holds its own.
    const std::string value = names.sql(values[i]);
    output += (i == 0 ? "select " : ", ") +
              (columns[i].spread || value == columns[i].name ? value : value + " as " + columns[i].name);
  }
  if (!output.empty()) lines.push_back(output);
  explain_node(*this, nodes.size() - 1, 0, lines);
  for (const Source& source : sources) {
    if (source.udp) lines.insert(lines.end(), source.udp->notes.begin(), source.udp->notes.end());
  }
  return lines;
}

std::string Plan::state_signature() const {
  std::string signature;
  add_signature(*this, nodes.size() - 1, false, signature);
  return signature;
}

}  // namespace weir::plan
