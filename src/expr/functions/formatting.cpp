#include <fmt/args.h>
#include <fmt/printf.h>

#include "data/encoding.h"
#include "expr/scalar.h"

namespace weir::expr {
namespace {

constexpr std::size_t kMaxWidthDigits = 3;

// fmt allocates whatever width it is asked for, so a width is short and is written in the format itself.
template <bool kPrintf>
struct Format {
  static Result<Format> compile(std::string_view text, const Expr&) {
    const std::string_view ends = kPrintf ? "%aAcdeEfFgGiosuxX" : "}";
    Format format{std::string(text)};
    for (std::size_t at = 0; (at = text.find(kPrintf ? '%' : '{', at)) != std::string_view::npos;) {
      const std::size_t end =
          !kPrintf && text.substr(at).starts_with("{{") ? at + 1 : text.find_first_of(ends, at + 1);
      if (end == std::string_view::npos) return fail("the format ends in the middle of a field");
      std::size_t digits = 0;
      for (const char c : text.substr(at + 1, end - at - 1)) {
        digits = c >= '0' && c <= '9' ? digits + 1 : 0;
        if (digits > kMaxWidthDigits || c == (kPrintf ? '*' : '{'))
          return fail("a width in a format is a number of at most {} digits", kMaxWidthDigits);
      }
      if (text[end] != '%' && text[end] != '{') format.conversions += text[end - (kPrintf ? 0 : 1)];
      at = end + 1;
    }
    return format;
  }

  std::string text;
  std::string conversions;  // Each field's letter.
};

// JSON does not tell 21 from 21.0, so the field's letter decides between them.
template <typename Store>
void add_argument(Store& store, Value value, char conversion, Arena& arena) {
  const auto is_one_of = [&](std::string_view letters) {
    return letters.find(conversion) != std::string_view::npos;
  };
  std::int64_t whole = 0;
  double real = 0;
  if (is_one_of("aAeEfFgG") && read(value, arena, real))
    store.push_back(real);
  else if (is_one_of("bdiouxX") && read(value, arena, whole))
    store.push_back(whole);
  else if (value.is(Type::Int) && conversion != 's')
    store.push_back(value.as_int());
  else if (value.is(Type::Float) && conversion >= '0' && conversion <= '9')
    store.push_back(value.as_float());
  else
    store.push_back(fmt::string_view(to_text(value, arena)));
}

template <bool kPrintf>
Value format_values(Evaluation& evaluation, const Format<kPrintf>& format, Rest values) {
  fmt::dynamic_format_arg_store<std::conditional_t<kPrintf, fmt::printf_context, fmt::format_context>> store;
  std::size_t longest = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i].is_null()) return {};
    if (values[i].points()) longest = std::max(longest, values[i].as_text().size());
    add_argument(store, values[i], i < format.conversions.size() ? format.conversions[i] : ' ',
                 evaluation.arena());
  }
  if (!evaluation.fits(longest * format.conversions.size())) return evaluation.unusable();
  try {
    std::string text;
    if constexpr (kPrintf)
      text = fmt::vsprintf(fmt::string_view(format.text), fmt::printf_args(store));
    else
      text = fmt::vformat(format.text, store);
    return is_utf8(text) ? evaluation.text(text) : evaluation.unusable();
  } catch (const fmt::format_error&) {
    return evaluation.unusable();
  }
}

}  // namespace

void add_formatting_functions(Library& library) {
  library.add<format_values<true>>("printf", kGeneratingCost);
  library.add<format_values<false>>("format", kGeneratingCost);
}

}  // namespace weir::expr
