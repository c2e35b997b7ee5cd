#include <algorithm>

#include "base/check.h"
#include "expr/function.h"

namespace weir::expr {

const Library& Library::standard() {
  static const Library library = [] {
    Library all;
    for (const auto add_family :
         {add_arithmetic, add_binary_functions, add_casts, add_comparisons, add_conditionals,
          add_formatting_functions, add_geography_functions, add_json_functions, add_list_functions,
          add_math_functions, add_membership, add_pattern_functions, add_text_functions, add_time_functions})
      add_family(all);
    return all;
  }();
  return library;
}

const Function* Library::find(std::string_view name) const {
  const auto found = functions_.find(name);
  return found == functions_.end() ? nullptr : &found->second;
}

std::vector<std::string> Library::names() const {
  std::vector<std::string> all;
  for (const auto& [name, function] : functions_) all.emplace_back(name);
  std::ranges::sort(all);
  return all;
}

void Library::define(std::string_view names, Function function) {
  function.name = names.substr(0, names.find(' '));
  for (std::size_t start = 0; start < names.size();) {
    const std::string_view name = names.substr(start, names.find(' ', start) - start);
    const bool is_new = functions_.emplace(name, function).second;
    WEIR_CHECK(is_new);
    start += name.size() + 1;
  }
}

}  // namespace weir::expr
