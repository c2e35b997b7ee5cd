#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "fabric/encoding/prefix.h"
#include "fabric/routing/trees.h"

namespace weir::fabric {

using Ports = std::vector<Port>;  // In order.

// The flows of one switch, given which prefixes are wanted behind which ports. A switch follows only the
// longest prefix that matches, so each flow also has the ports of all that cover it, and a prefix that would
// add no port has no flow.
//
// Over its budget it coarsens the longest prefixes first. After fit(), the flows depend only on what is
// wanted, not on the order in which that came about.
class FlowTable {
 public:
  // No prefix is shorter than `shortest`, or is coarsened past it.
  explicit FlowTable(int shortest = 0) : shortest_(shortest) {}

  // Each add is undone by one remove.
  void add(Prefix prefix, Port port) { change(prefix, port, 1); }
  void remove(Prefix prefix, Port port) { change(prefix, port, -1); }
  // Coarsens until there are at most `budget` flows, or refines as far as that allows.
  void fit(std::size_t budget);

  std::size_t size() const { return flows_; }
  bool is_coarsened() const { return first_whole_.length < 64; }
  // Null if this very prefix has no flow.
  const Ports* flow_at(Prefix prefix) const;
  std::vector<Prefix> flows() const;
  // The prefixes whose flow may have come, gone or changed since this was last asked.
  std::set<Prefix> take_changes() { return std::exchange(changed_, {}); }

 private:
  using Counts = std::vector<std::pair<Port, int>>;  // In order, and without zeros.
  struct Node {
    Counts own;
    Ports ports;  // Its own, and those of the nodes that cover it.
    bool has_flow = false;
  };
  using Nodes = std::map<Prefix, Node>;
  struct ShortestFirst {
    bool operator()(Prefix a, Prefix b) const {
      return std::pair(a.length, a.bits) < std::pair(b.length, b.bits);
    }
  };

  void change(Prefix prefix, Port port, int by);
  Prefix coarsened(Prefix prefix) const;
  void adjust(Prefix prefix, const Counts& counts, int sign);
  const Ports& inherited_by(Prefix prefix) const;
  Nodes::iterator refresh(Nodes::iterator at, const Ports& inherited);
  void join(Prefix cell);
  void split(Prefix cell);

  int shortest_;
  std::map<Prefix, Counts> wanted_;
  Nodes nodes_;  // What is wanted, coarsened.
  std::set<Prefix, ShortestFirst> by_length_;
  // In ShortestFirst order, the cells before this one are told apart into halves, and the rest are not.
  Prefix first_whole_{0, 64};
  std::size_t flows_ = 0;
  std::set<Prefix> changed_;
};

}  // namespace weir::fabric
