#pragma once

#include <string_view>

namespace weir::access {

// Removes and returns what precedes the first `separator`; all of `text` if there is none.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::size_t at = text.find(separator);
  const std::string_view taken = text.substr(0, at);
  text.remove_prefix(at == std::string_view::npos ? text.size() : at + 1);
  return taken;
}

}  // namespace weir::access
