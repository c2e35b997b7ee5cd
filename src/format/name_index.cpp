#include "format/name_index.h"

#include <algorithm>

#include "base/text.h"

namespace weir::format {
namespace {

std::uint64_t hash_in_any_case(std::string_view name) { return std::hash<std::string>()(to_lower(name)); }

}  // namespace

void NameIndex::add(std::string_view name) {
  entries_.push_back({hash_in_any_case(name), entries_.size(), name});
}

void NameIndex::sort() {
  std::ranges::sort(entries_, {}, [](const Entry& entry) { return std::pair(entry.hash, entry.position); });
}

std::optional<std::size_t> NameIndex::find(const PathStep& step) const {
  if (step.index) return std::nullopt;
  std::optional<std::size_t> other_case;
  for (const Entry& entry :
       std::ranges::equal_range(entries_, hash_in_any_case(step.name), {}, &Entry::hash)) {
    if (entry.name == step.name) return entry.position;
    if (!step.exact && !other_case && equals_ignoring_case(entry.name, step.name))
      other_case = entry.position;
  }
  return other_case;
}

}  // namespace weir::format
