#include "format/binary_layout.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "data/encoding.h"
#include "format/rows.h"

namespace weir::format {
namespace {

using Kind = BinaryField::Kind;

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Takes `symbol` and the spaces after it.
bool take_symbol(std::string_view& text, std::string_view symbol) {
  const bool found = take_prefix(text, symbol);
  text = trim(text);
  return found;
}

std::string_view take_word(std::string_view& text) {
  const std::string_view word(text.begin(), std::ranges::find_if(text, [](unsigned char c) {
                                return std::isalnum(c) == 0 && c != '_' && c < 0x80;
                              }));
  take_symbol(text, word);
  return word;
}

template <typename Number>
std::optional<Number> take_number(std::string_view& text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || !std::isfinite(number)) return std::nullopt;
  text = trim(text.substr(static_cast<std::size_t>(end - text.data())));
  return number;
}

// Whether `word` names the little-endian order; nothing if it names no order.
std::optional<bool> is_little(std::string_view word) {
  if (word == "le" || word == "little" || word == "little endian" || word == "little-endian") return true;
  if (word == "be" || word == "big" || word == "big endian" || word == "big-endian") return false;
  return std::nullopt;
}

bool set_type(BinaryField& field, std::string_view type) {
  if (take_prefix(type, "uint") || take_prefix(type, "u")) {
    field.kind = Kind::Unsigned;
  } else if (take_prefix(type, "int") || take_prefix(type, "i") || take_prefix(type, "s")) {
    field.kind = Kind::Signed;
  } else if (take_prefix(type, "float") || take_prefix(type, "f")) {
    field.kind = Kind::Float;
  } else {
    return false;
  }
  const unsigned bits = take_number<unsigned>(type).value_or(0);
  if (bits == 0 || bits > 64 || bits % (field.kind == Kind::Float ? 32 : 8) != 0) return false;
  field.width = bits / 8;
  take_prefix(type, "_");
  if (type.empty() || type == "t") return true;
  field.little_endian = is_little(type).value_or(false);
  return is_little(type).has_value();
}

void set_factor(BinaryField& field, double factor) {
  constexpr double kLargestExactPower = 1e15;
  for (double power = 1; power <= kLargestExactPower; power *= 10) {
    if (std::round(factor * power) / power != factor) continue;
    field.multiplier = std::round(factor * power);
    field.divisor = power;
    return;
  }
  field.multiplier = factor;
}

Result<void> set_scale(BinaryField& field, std::string_view text) {
  if (const bool divides = take_symbol(text, "/"); divides || take_symbol(text, "*")) {
    const double number = take_number<double>(text).value_or(0);
    if (number == 0) return fail("a scale must be a number other than 0, as in * 0.1 or / 16");
    if (divides) {
      field.multiplier = std::copysign(1, number);
      field.divisor = std::abs(number);
    } else {
      set_factor(field, number);
    }
  }
  if (const bool subtracts = take_symbol(text, "-"); subtracts || take_symbol(text, "+")) {
    const std::optional<double> number = take_number<double>(text);
    if (!number) return fail("a number must follow + or -");
    field.bias = subtracts ? -*number : *number;
  }
  if (!text.empty()) return fail("'{}' is not understood; is a comma missing?", excerpt(text));
  return {};
}

class LayoutBuilder {
 public:
  Result<void> add(std::string_view item) {
    if (const std::optional<bool> little = is_little(to_lower(item))) {
      little_endian_ = *little;
      return {};
    }
    const std::string_view name = take_word(item);
    take_symbol(item, ":");
    if (equals_ignoring_case(name, "skip") || equals_ignoring_case(name, "pad")) {
      if (const auto bytes = take_number<std::uint64_t>(item); bytes && item.empty()) return grow(*bytes);
      return fail("{} takes a number of bytes", name);
    }
    return add_field(name, item);
  }

  Result<BinaryLayout> finish() {
    if (layout_.fields.empty()) return fail("the layout has no field");
    return std::move(layout_);
  }

 private:
  Result<void> add_field(std::string_view name, std::string_view rest) {
    if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 || rest.empty())
      return fail("a field is a name and then a type");
    if (layout_.find({std::string(name)}) != nullptr) return fail("two fields have this name");
    if (layout_.fields.size() == BinaryLayout::kMaxFields)
      return fail("a layout has at most {} fields", BinaryLayout::kMaxFields);
    BinaryField field{.name = std::string(name), .offset = layout_.size, .little_endian = little_endian_};
    if (const std::string_view type = take_word(rest); !set_type(field, to_lower(type))) {
      return fail("unknown type '{}': use u8 to u64, i8 to i64, f32 or f64, and add le for little-endian",
                  excerpt(type.empty() ? rest : type));
    }
    std::string_view after_order = rest;
    if (const std::optional<bool> little = is_little(to_lower(take_word(after_order)))) {
      field.little_endian = *little;
      rest = after_order;
    }
    WEIR_TRY(set_scale(field, rest));
    WEIR_TRY(grow(field.width));
    layout_.fields.push_back(std::move(field));
    return {};
  }

  Result<void> grow(std::uint64_t bytes) {
    if (bytes > BinaryLayout::kMaxBytes - layout_.size)
      return fail("a layout covers at most {} bytes", BinaryLayout::kMaxBytes);
    layout_.size += static_cast<std::uint32_t>(bytes);
    return {};
  }

  BinaryLayout layout_;
  bool little_endian_ = false;
};

}  // namespace

std::uint64_t BinaryField::raw(std::string_view record) const {
  std::uint64_t bits = 0;
  for (std::uint32_t i = 0; i < width; ++i)
    bits = bits << 8 | static_cast<unsigned char>(record[offset + (little_endian ? width - 1 - i : i)]);
  if (kind != Kind::Signed) return bits;
  const std::uint64_t sign = std::uint64_t{1} << (8 * width - 1);
  return (bits ^ sign) - sign;
}

Value BinaryField::value_of(std::uint64_t raw) const {
  const auto whole = static_cast<std::int64_t>(raw);
  if (is_integer()) return kind == Kind::Unsigned && whole < 0 ? Value() : Value::integer(whole);
  double number = kind == Kind::Signed ? static_cast<double>(whole) : static_cast<double>(raw);
  if (kind == Kind::Float)
    number = width == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(raw)) : std::bit_cast<double>(raw);
  // Dividing last rounds once: 403 * 0.1 - 40 is then 0.3.
  return Value::real(is_scaled() ? (number * multiplier + bias * divisor) / divisor : number);
}

const BinaryField* BinaryLayout::find(const PathStep& name) const {
  const auto index =
      find_named(fields, name, [](const BinaryField& field) -> std::string_view { return field.name; });
  return index ? &fields[*index] : nullptr;
}

Result<BinaryLayout> parse_binary_layout(std::string_view text) {
  LayoutBuilder builder;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(",;\n"), text.size());
    const std::string_view item = trim(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    if (item.empty()) continue;
    if (const Result<void> added = builder.add(item); !added)
      return fail("in the layout, at '{}': {}", excerpt(item), added.error().message);
  }
  return builder.finish();
}

}  // namespace weir::format
