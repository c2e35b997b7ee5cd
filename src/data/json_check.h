#pragma once

#include <string_view>

namespace weir {

// Whether the text is what a Json value holds. Functions may have nested it deeper than parse_json allows.
bool is_json_value(std::string_view text);

}  // namespace weir
