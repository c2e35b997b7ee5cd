#include "format/csv_number.h"

#include <algorithm>
#include <string>

#include "base/text.h"
#include "data/convert.h"

namespace weir::format {
namespace {

constexpr std::string_view kMinusSign = "\u2212";
constexpr std::size_t kLongestGroupedNumber = 40;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits =
      text.substr(0, std::find_if_not(text.begin(), text.end(), is_digit) - text.begin());
  text.remove_prefix(digits.size());
  return digits;
}

// A number whose thousands are set apart: 1,234.5 or 1.234 or 1'234,5.
struct Grouped {
  std::string plain;
  std::string_view separator;
  int groups = 0;
  char point = 0;
};

std::optional<Grouped> read_grouped(std::string_view text) {
  if (text.size() > kLongestGroupedNumber) return std::nullopt;
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const std::string_view lead = take_digits(text);
  if (lead.empty() || lead.size() > 3 || lead[0] == '0') return std::nullopt;
  Grouped number{std::string(negative ? "-" : "").append(lead)};
  for (const std::string_view separator : {",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"}) {
    if (text.starts_with(separator)) number.separator = separator;
  }
  if (number.separator.empty()) return std::nullopt;
  for (; text.starts_with(number.separator); ++number.groups) {
    text.remove_prefix(number.separator.size());
    const std::string_view group = take_digits(text);
    if (group.size() != 3) return std::nullopt;
    number.plain += group;
  }
  if (text.size() > 1 && (text[0] == '.' || text[0] == ',')) {
    number.point = text[0];
    text.remove_prefix(1);
    number.plain.append(".").append(take_digits(text));
  }
  return text.empty() ? std::optional(number) : std::nullopt;
}

bool is_surely_grouped(const Grouped& number, Decimal decimal) {
  if (number.point != 0 || number.separator.size() > 1) return true;
  // Four groups with points are more likely an IP address, and groups with spaces a telephone number.
  if (number.separator == ".") return decimal == Decimal::Comma && number.groups != 3;
  return number.separator == "," ? decimal == Decimal::Point : number.separator == "'";
}

bool is_not_finite(std::string_view cell) {
  if (cell[0] == '-' || cell[0] == '+') cell.remove_prefix(1);
  return (cell.size() == 3 || cell.size() == 8) &&
         (equals_ignoring_case(cell, "nan") || equals_ignoring_case(cell, "inf") ||
          equals_ignoring_case(cell, "infinity"));
}

// NULL if it is no number; nothing if it is unclear which.
std::optional<Value> read_number(std::string_view text, Decimal decimal) {
  if (const std::optional<Grouped> grouped = read_grouped(text)) {
    if (is_surely_grouped(*grouped, decimal)) return parse_number(grouped->plain);
    if (decimal == Decimal::LikelyComma && grouped->separator == "." && grouped->groups == 1)
      return std::nullopt;
  }
  const std::size_t comma = text.find(',');
  if (comma != std::string_view::npos) {
    if (decimal == Decimal::UsuallyPoint || decimal == Decimal::Point) return Value();
    return parse_number(std::string(text).replace(comma, 1, "."));
  }
  const Value number = parse_number(text);
  // A Float would lose the last digits of a long serial number.
  return number.is(Type::Float) && text.find_first_of(".eE") == std::string_view::npos ? Value() : number;
}

}  // namespace

std::optional<Value> read_cell(std::string_view cell, Decimal decimal) {
  if (cell.empty() || is_not_finite(cell)) return Value();
  const bool minus_sign = cell.starts_with(kMinusSign);
  const bool is_date = cell.size() >= 10 && cell[4] == '-' && cell[7] == '-';
  if (is_date || (static_cast<unsigned char>(cell[0]) > '9' && !minus_sign)) return Value::text(cell);
  const std::optional<Value> number =
      minus_sign ? read_number(std::string("-").append(cell.substr(kMinusSign.size())), decimal)
                 : read_number(cell, decimal);
  return number && number->is_null() ? Value::text(cell) : number;
}

char certain_decimal_mark(std::string_view cell) {
  const std::optional<Grouped> grouped = read_grouped(cell);
  return grouped ? grouped->point : '\0';
}

}  // namespace weir::format
