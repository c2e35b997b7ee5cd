#include <algorithm>
#include <array>
#include <clocale>
#include <cwctype>
#include <numeric>

#include "base/check.h"
#include "data/json_cursor.h"
#include "expr/json_builder.h"
#include "expr/scalar.h"
#include "expr/utf8.h"

namespace weir::expr {
namespace {

using Text = std::string_view;
constexpr std::size_t kNowhere = Text::npos;

// For text made from a count, where a few bytes of input could otherwise ask for megabytes a row.
constexpr std::int64_t kMaxGeneratedBytes = 65'536;
constexpr std::size_t kMaxComparedBytes = 256;

locale_t unicode_locale() {
  static const locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  WEIR_CHECK(locale != nullptr);
  return locale;
}

template <bool kUpper>
Value change_case(Evaluation& evaluation, Text text) {
  std::string& out = Evaluation::buffer();
  while (!text.empty()) {
    if (const char c = text.front(); static_cast<unsigned char>(c) < 0x80) {
      const bool changes = kUpper ? c >= 'a' && c <= 'z' : c >= 'A' && c <= 'Z';
      out += static_cast<char>(changes ? c ^ ('a' ^ 'A') : c);
      text.remove_prefix(1);
    } else {
      const char32_t character = take_character(text);
      const bool sharp_s = kUpper && character == U'ß';  // glibc leaves it, and DuckDB does not.
      append_character(out, sharp_s ? U'ẞ' : (kUpper ? towupper_l : towlower_l)(character, unicode_locale()));
    }
  }
  return evaluation.text(out);
}

std::int64_t tame(std::int64_t count) { return std::clamp<std::int64_t>(count, INT32_MIN, INT32_MAX); }

Text substring(Text text, std::int64_t start, std::optional<std::int64_t> length) {
  std::int64_t from = start < 0 ? count_characters(text) + tame(start) : tame(start) - 1;
  std::int64_t to = length ? from + tame(*length) : INT32_MAX;
  if (to < from) std::swap(from, to);
  return skip_characters(first_characters(text, to), from);
}

// Bytes are cut into bytes, and all else into characters.
Value substring_of(Evaluation& evaluation, Value value, std::int64_t start,
                   std::optional<std::int64_t> length) {
  if (!value.is(Type::Bytes))
    return Value::text(substring(to_text(value, evaluation.arena()), start, length));
  const auto size = static_cast<std::int64_t>(value.as_text().size());
  const std::int64_t from = std::clamp<std::int64_t>(start < 0 ? size + start : start - 1, 0, size);
  return Value::bytes(value.as_text().substr(from, std::max<std::int64_t>(0, length.value_or(size))));
}

Text left(Text text, std::int64_t count) {
  return first_characters(text, count < 0 ? count_characters(text) + count : count);
}
Text right(Text text, std::int64_t count) {
  return skip_characters(text, count < 0 ? -tame(count) : count_characters(text) - count);
}

template <bool kLeft, bool kRight>
std::optional<Text> strip(Text text, std::optional<Text> given) {
  const Text unwanted = given.value_or(" ");
  if (unwanted.size() > kMaxComparedBytes) return std::nullopt;
  while (kLeft && !text.empty() && unwanted.find(first_characters(text, 1)) != kNowhere)
    text = skip_characters(text, 1);
  while (kRight && !text.empty()) {
    std::size_t last = text.size() - 1;
    while (last > 0 && (text[last] & 0xC0) == 0x80) --last;
    if (unwanted.find(text.substr(last)) == kNowhere) break;
    text = text.substr(0, last);
  }
  return text;
}

template <bool kLeft>
Value pad(Evaluation& evaluation, Text text, std::int64_t width, std::optional<Text> given) {
  const Text filler = given.value_or(" ");
  const std::int64_t lacking = tame(width) - count_characters(text);
  if (lacking <= 0) return Value::text(first_characters(text, width));
  if (filler.empty() || lacking > kMaxGeneratedBytes || !evaluation.fits(lacking))
    return evaluation.unusable();
  std::string& out = Evaluation::buffer();
  const std::int64_t each = count_characters(filler);
  for (std::int64_t i = 0; i < lacking / each; ++i) out += filler;
  out += first_characters(filler, lacking % each);
  return evaluation.text(out.insert(kLeft ? out.size() : 0, text));
}

Value repeat(Evaluation& evaluation, Text text, std::int64_t count) {
  const std::int64_t size = std::ssize(text) * std::max<std::int64_t>(0, tame(count));
  if (size > kMaxGeneratedBytes || !evaluation.fits(size)) return evaluation.unusable();
  std::string& out = Evaluation::buffer();
  while (std::ssize(out) < size) out += text;
  return evaluation.text(out);
}

Value replace(Evaluation& evaluation, Text text, Text from, Text to) {
  if (from.empty()) return Value::text(text);
  std::string& out = Evaluation::buffer();
  for (std::size_t at = 0; (at = find_text(text, from)) != kNowhere && evaluation.fits(out.size());) {
    out.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return evaluation.text(out += text);
}

Value translate(Evaluation& evaluation, Text text, Text from, Text to) {
  if (from.size() > kMaxComparedBytes) return evaluation.unusable();
  std::string& out = Evaluation::buffer();
  for (; !text.empty(); text = skip_characters(text, 1)) {
    const Text character = first_characters(text, 1);
    const std::size_t at = from.find(character);
    out += at == kNowhere ? character
                          : first_characters(skip_characters(to, count_characters(from.substr(0, at))), 1);
  }
  return evaluation.text(out);
}

Value reverse(Evaluation& evaluation, Text text) {
  std::string& out = Evaluation::buffer() += text;
  while (!text.empty()) {
    const Text character = first_characters(text, 1);
    text.remove_prefix(character.size());
    character.copy(&out[text.size()], character.size());
  }
  return evaluation.text(out);
}

std::int64_t position(Text text, Text needle) {
  const std::size_t at = find_text(text, needle);
  return at == kNowhere ? 0 : count_characters(text.substr(0, at)) + 1;
}

// Calls `visit` with each part until it gives false. An empty separator splits into characters.
template <typename Visit>
void for_each_part(Text text, Text separator, Visit visit) {
  for (;;) {
    const std::size_t end = separator.empty() ? first_characters(text, 1).size() : find_text(text, separator);
    if (!visit(text.substr(0, end)) || end >= text.size()) return;
    text.remove_prefix(end + separator.size());
  }
}

Value split(Evaluation& evaluation, Text text, Text separator) {
  JsonBuilder parts = JsonBuilder::array(evaluation);
  for_each_part(text, separator, [&](Text part) {
    parts.add(Value::text(part));
    return parts.has_room();
  });
  return parts.finish();
}

Text split_part(Text text, Text separator, std::int64_t number) {
  if (number < 0) {
    ++number;
    for_each_part(text, separator, [&](Text) {
      ++number;
      return true;
    });
  }
  Text found = text.substr(0, 0);
  for_each_part(text, separator, [&](Text part) {
    if (--number == 0) found = part;
    return number > 0;
  });
  return found;
}

Value join(Evaluation& evaluation, Text separator, Rest values) {
  std::string& out = Evaluation::buffer();
  bool first = true;
  for (const Value value : values) {
    if (value.is_null() || !evaluation.fits(out.size())) continue;
    if (!std::exchange(first, false)) out += separator;
    append_text(out, value);
  }
  return evaluation.text(out);
}

// Two lists make a list, and two runs of bytes make bytes.
Value concatenate(Evaluation& evaluation, Value a, Value b) {
  if (a.is(Type::Bytes) && b.is(Type::Bytes))
    return evaluation.make(Type::Bytes, Evaluation::buffer().append(a.as_text()).append(b.as_text()));
  if (!is_array(a) || !is_array(b)) return join(evaluation, "", std::array{a, b});
  JsonBuilder out = JsonBuilder::array(evaluation);
  for (const Value list : {a, b})
    for (JsonCursor item(list.as_text()); item.next();) out.next() += item.token();
  return out.finish();
}

Value character_of(Evaluation& evaluation, std::int64_t code) {
  if (code < 0 || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return evaluation.unusable();
  std::string& out = Evaluation::buffer();
  append_character(out, static_cast<char32_t>(code));
  return evaluation.text(out);
}

std::optional<std::int64_t> levenshtein(Text a, Text b) {
  if (std::max(a.size(), b.size()) > kMaxComparedBytes) return std::nullopt;
  std::array<std::int64_t, kMaxComparedBytes + 1> row{};
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::int64_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j)
      diagonal =
          std::exchange(row[j + 1], std::min({row[j] + 1, row[j + 1] + 1, diagonal + (c != b[j] ? 1 : 0)}));
  }
  return row[b.size()];
}

}  // namespace

void add_text_functions(Library& library) {
  library.add<change_case<true>>("upper ucase");
  library.add<change_case<false>>("lower lcase");
  library.add<substring_of>("substr substring");
  library.add<left>("left");
  library.add<right>("right");
  library.add<strip<true, true>>("trim");
  library.add<strip<true, false>>("ltrim");
  library.add<strip<false, true>>("rtrim");
  library.add<pad<true>>("lpad", kGeneratingCost);
  library.add<pad<false>>("rpad", kGeneratingCost);
  library.add<repeat>("repeat", kGeneratingCost);
  library.add<replace>("replace");
  library.add<translate>("translate");
  library.add<reverse>("reverse");
  library.add<position>("strpos instr");
  library.add("starts_with prefix", [](Text text, Text start) { return text.starts_with(start); });
  library.add("ends_with suffix", [](Text text, Text end) { return text.ends_with(end); });
  library.add<split>("string_split str_split string_to_array split");
  library.add<split_part>("split_part");
  library.add<concatenate>("||");
  library.add("concat", [](Evaluation& evaluation, Rest values) { return join(evaluation, "", values); });
  library.add<join>("concat_ws");
  library.add<character_of>("chr");
  library.add("ascii", [](Text text) -> std::int64_t { return text.empty() ? 0 : take_character(text); });
  library.add("unicode ord",
              [](Text text) { return text.empty() ? -1 : std::int64_t{take_character(text)}; });
  library.add<levenshtein>("levenshtein", kQuadraticCost);
}

}  // namespace weir::expr
