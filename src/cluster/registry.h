#pragma once

#include <map>
#include <mutex>
#include <set>

#include "cluster/definition.h"

namespace weir::cluster {

using Definitions = std::map<std::string, std::shared_ptr<const Definition>>;

struct Declared {
  Definitions definitions;
  std::map<std::string, Layout> layouts;                // By stage.
  std::map<std::string, std::set<std::string>> wishes;  // The nodes that want a deployment's output.
};

const Layout& layout_now(const StageRef& stage, const Declared& declared);

// The flowgraph as a CRDT. Each node writes only its own entries, and merging them takes a maximum for each
// definition and layout, so nodes that have seen the same entries agree, in whatever order they came.
class Registry {
 public:
  explicit Registry(mesh::Network& network) : network_(network) {}

  Declared read();
  // The caller has stamped it above the one that it replaces.
  void put(const Definition& definition);
  void put_layout(const std::string& stage, const Layout& layout);
  // Removes this node's entries that no longer count, and makes its wishes be these.
  void tidy(const std::set<std::string>& stages, const std::set<std::string>& wishes);

 private:
  Definitions read_definitions();

  mesh::Network& network_;
  std::mutex mutex_;
  struct Decoded {
    std::string bytes;
    std::shared_ptr<const Definition> definition;  // Null if it cannot be read.
  };
  std::map<std::pair<std::string, std::string>, Decoded> decoded_;  // By writer and version.
  Definitions latest_;
  std::vector<std::string> superseded_;
};

}  // namespace weir::cluster
