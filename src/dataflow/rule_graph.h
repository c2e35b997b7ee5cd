#pragma once

#include <map>
#include <set>

#include "dataflow/flow.h"

namespace weir::dataflow {

// Which flows may publish what others read.
class RuleGraph {
 public:
  void add(const Flow& flow);
  void remove(const Flow& flow);

  std::set<const Flow*> readers_of(const Flow& flow) const;
  std::set<const Flow*> writers_to(const Flow& flow) const;
  // The flows of a loop through this one in which every output is sure to be read, with no WHERE to end it.
  std::vector<const Flow*> certain_loop(const Flow& flow) const;

 private:
  // A filter that is read, or one that covers all that a sink can publish to.
  struct Topics {
    const Flow* flow = nullptr;
    std::string filter;
    bool unconditional = false;
  };
  // Filed under the levels before their first wildcard, so that unrelated rules are never compared.
  using Index = std::multimap<std::string, Topics, std::less<>>;

  static std::vector<Topics> read_by(const Flow& flow);
  static std::vector<Topics> written_by(const Flow& flow);
  static std::vector<const Topics*> overlapping(const Index& index, std::string_view filter);

  Index read_, written_;
};

// Whether some topic matches both.
bool filters_overlap(std::string_view a, std::string_view b);
// Matches every topic that the sink can publish to.
std::string filter_covering(const plan::Sink& sink);
std::string rejected_topic(std::string_view rule);

}  // namespace weir::dataflow
