#pragma once

#include <map>
#include <memory>

#include "data/json.h"
#include "format/name_index.h"

namespace weir::format {

// An object or array from which many paths are read. It, and each one inside it, is scanned once.
class IndexedContainer {
 public:
  IndexedContainer(std::vector<JsonMember> members, bool is_array);
  static IndexedContainer of(Value container, Arena& arena);

  // What is left of `path` after its first `taken` steps led here. There must be a step left.
  Value follow(const Path& path, std::size_t taken, Arena& arena);

 private:
  std::optional<std::size_t> find(const PathStep& step) const;

  std::vector<JsonMember> members_;
  std::optional<NameIndex> names_;  // An array has none.
  std::map<std::size_t, std::unique_ptr<IndexedContainer>> inner_;
};

}  // namespace weir::format
