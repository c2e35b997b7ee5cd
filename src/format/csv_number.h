#pragma once

#include <optional>

#include "data/value.h"

namespace weir::format {

// What is known of a file's decimal mark.
enum class Decimal {
  UsuallyPoint,  // Nothing: "21,5" and "1,234" are text.
  Either,        // It has semicolons: "21,5" and "21.5" are both numbers.
  LikelyComma,   // It has decimal commas too, which makes "1.234" unclear.
  Point,         // "1,234" is a thousand and more.
  Comma          // "1.234" is.
};

// A cell as a number, as NULL if it is empty or not finite, or else as text. Nothing if it is unclear.
std::optional<Value> read_cell(std::string_view cell, Decimal decimal);
// The decimal mark of a number such as "1.234,5", which could have no other; else 0.
char certain_decimal_mark(std::string_view cell);

}  // namespace weir::format
