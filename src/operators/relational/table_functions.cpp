#include "operators/relational/table_functions.h"

#include <algorithm>

namespace weir::operators {
namespace {

constexpr TableFunction kTableFunctions[] = {
    {"unnest", 1, "one array", make_unnest},
};

}  // namespace

std::span<const TableFunction> table_functions() { return kTableFunctions; }

const TableFunction* find_table_function(std::string_view name) {
  const auto* found = std::ranges::find(kTableFunctions, name, &TableFunction::name);
  return found == std::end(kTableFunctions) ? nullptr : found;
}

}  // namespace weir::operators
