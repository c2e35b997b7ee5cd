#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "data/path.h"

namespace weir::format {

// Past this many names to find, an index costs less than a search for each.
inline constexpr std::size_t kMostNamesSearched = 32;

// Finds many names among many, with the answers of find_named(). It points at the names.
class NameIndex {
 public:
  template <typename Items, typename NameOf>
  NameIndex(const Items& items, NameOf name_of) {
    entries_.reserve(items.size());
    for (const auto& item : items) add(name_of(item));
    sort();
  }

  std::optional<std::size_t> find(const PathStep& step) const;

 private:
  struct Entry {
    std::uint64_t hash;  // The same in any letter case.
    std::size_t position;
    std::string_view name;
  };

  void add(std::string_view name);
  void sort();

  std::vector<Entry> entries_;
};

}  // namespace weir::format
