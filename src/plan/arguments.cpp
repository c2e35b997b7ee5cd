#include "plan/arguments.h"

#include <algorithm>

#include "base/text.h"
#include "data/convert.h"
#include "plan/scope.h"

namespace weir::plan {
namespace {

class ConstantScope final : public CatalogScope {
 public:
  using CatalogScope::CatalogScope;
  Result<ExprPtr> resolve(const Path& path, Span span) override {
    return fail_at(span, "a constant is needed here, not a column",
                   fmt::format("text goes in single quotes: '{}'", path[0].name));
  }
};

template <typename Names>
std::string listed(const Names& names) {
  std::string text;
  for (const auto& name : names) text.append(text.empty() ? "" : ", ").append(name);
  return text;
}

}  // namespace

Result<OwnedValue> constant_of(Builder& builder, const sql::Expr& syntax) {
  ConstantScope scope(builder);
  const ExprPtr value = WEIR_TRY(expr::bind(syntax, scope));
  if (value->kind != expr::Expr::Kind::Constant)
    return fail_at(syntax.span, "a usable constant is needed here");
  return value->constant;
}

Result<std::string> text_of(Builder& builder, const sql::Expr& syntax) {
  const OwnedValue value = WEIR_TRY(constant_of(builder, syntax));
  if (!value.get().is(Type::Text)) return fail_at(syntax.span, "text in single quotes is needed here");
  return std::string(value.get().as_text());
}

Result<bool> flag_of(Builder& builder, const sql::Expr& syntax) {
  const std::optional<bool> flag = to_bool(WEIR_TRY(constant_of(builder, syntax)).get());
  if (!flag) return fail_at(syntax.span, "true or false is needed here");
  return *flag;
}

Result<std::uint64_t> count_of(Builder& builder, const sql::Expr& syntax, std::uint64_t least,
                               std::uint64_t most) {
  const Value value = to_number(WEIR_TRY(constant_of(builder, syntax)).get());
  const auto count = static_cast<std::uint64_t>(value.as_int());
  if (!value.is(Type::Int) || count < least || count > most) {
    return fail_at(syntax.span, fmt::format("a whole number from {} to {} is needed here", least, most));
  }
  return count;
}

std::optional<Micros> as_duration(Value value) {
  if (value.is(Type::Text)) return parse_duration(value.as_text());
  if (value.is(Type::Interval) && value.months() == 0 && std::abs(value.as_int()) <= kMaxDuration)
    return value.as_int();
  return std::nullopt;
}

Result<Micros> duration_of(Builder& builder, const sql::Expr& syntax, Micros least) {
  const std::optional<Micros> duration = as_duration(WEIR_TRY(constant_of(builder, syntax)).get());
  if (!duration) {
    return fail_at(syntax.span, "a fixed duration is needed here",
                   "write it like '250ms', '10s', '5m', '1h', '1d' or INTERVAL 10 SECOND");
  }
  if (*duration < least)
    return fail_at(syntax.span,
                   least > 0 ? "this duration must be above zero" : "this duration cannot be negative");
  return *duration;
}

Result<Zone> zone_of(Builder& builder, const sql::Expr& syntax) {
  Result<Zone> zone = Zone::named(WEIR_TRY(text_of(builder, syntax)));
  if (!zone) zone.error().span = syntax.span;
  return zone;
}

Result<std::size_t> choice_of(Builder& builder, const sql::Expr& syntax,
                              std::initializer_list<std::string_view> choices) {
  const std::string given = to_lower(WEIR_TRY(text_of(builder, syntax)));
  const auto* found = std::find(choices.begin(), choices.end(), given);
  if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  return fail_at(syntax.span, fmt::format("'{}' is not one of {}", given, listed(choices)),
                 suggest(given, std::vector<std::string>(choices.begin(), choices.end())));
}

Result<void> check_options(std::string_view owner, std::span<const sql::NamedArg> given,
                           std::vector<std::string> known) {
  for (std::size_t i = 0; i < given.size(); ++i) {
    const sql::Name& name = given[i].name;
    if (find_option(given.first(i), name.text))
      return fail_at(name.span, fmt::format("'{}' is given twice", name.text));
    if (std::find(known.begin(), known.end(), name.text) != known.end()) continue;
    std::string hint = suggest(name.text, known);
    if (hint.empty() && !known.empty()) hint = "its options are " + listed(known);
    return fail_at(name.span, fmt::format("{} has no option '{}'", owner, name.text), hint);
  }
  return {};
}

const sql::Expr* find_option(std::span<const sql::NamedArg> given, std::string_view name) {
  const auto found = std::find_if(given.begin(), given.end(),
                                  [&](const sql::NamedArg& each) { return each.name.text == name; });
  return found == given.end() ? nullptr : found->value.get();
}

Result<Template> parse_template(std::string_view text, Span span) {
  Template result;
  for (std::size_t open = text.find('{'); open != std::string_view::npos; open = text.find('{')) {
    const std::size_t close = text.find_first_of("{}", open + 1);
    if (close == std::string_view::npos || text[close] != '}' || close == open + 1) {
      return fail_at(span, "each { here needs a name and a }");
    }
    result.literals.emplace_back(text.substr(0, open));
    result.names.emplace_back(text.substr(open + 1, close - open - 1));
    text.remove_prefix(close + 1);
  }
  result.literals.emplace_back(text);
  return result;
}

}  // namespace weir::plan
