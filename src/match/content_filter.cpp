#include "match/content_filter.h"

#include <algorithm>

#include "base/text.h"
#include "expr/binder.h"
#include "sql/parser.h"

namespace weir::match {
namespace {

bool names(const PathStep& step, std::string_view word) {
  return step.exact ? step.name == word : equals_ignoring_case(step.name, word);
}

bool is_stateful(const sql::Expr& call) {
  constexpr std::string_view kNames[] = {"now",     "count",    "sum",          "avg", "min",
                                         "max",     "first",    "last",         "lag", "latest",
                                         "changed", "deadband", "counter_delta"};
  return call.over || std::ranges::find(kNames, call.name.text) != std::end(kNames);
}

class MessageScope final : public expr::Scope {
 public:
  explicit MessageScope(std::size_t* regexes) : regexes_(regexes) {}

  Result<expr::ExprPtr> resolve(const Path& path, Span span) override {
    Attribute attribute{.path = path};
    std::span<const PathStep> further;
    if (names(path[0], "payload") && path.size() > 1 && !path[1].index && !names(path[1], "value")) {
      attribute.path.erase(attribute.path.begin());
    } else if (const bool topic = names(path[0], "topic"); topic || names(path[0], "payload")) {
      attribute = {topic ? Attribute::Kind::Topic : Attribute::Kind::Payload};
      further = std::span(path).subspan(1);
    }
    auto found = std::ranges::find(attributes, attribute);
    if (found == attributes.end()) found = attributes.insert(found, std::move(attribute));
    if (attributes.size() > kMaxFilterFields)
      return fail_at(span, fmt::format("a filter may read at most {} fields", kMaxFilterFields));
    expr::ExprPtr value = expr::column(static_cast<ColumnId>(found - attributes.begin()));
    for (const PathStep& step : further) value = WEIR_TRY(expr::member(value, step));
    return value;
  }

  // Patterns are counted before they are compiled, since that is where they first cost.
  Result<expr::ExprPtr> intercept(const sql::Expr& call) override {
    const std::string& name = call.name.text;
    if (is_stateful(call))
      return fail_at(call.span,
                     fmt::format("a filter sees one message and no clock, so it cannot use {}()", name),
                     "use a rule");
    const bool regex = name.find("regex") != std::string::npos, pattern = regex || name.ends_with("like");
    if (pattern && ++patterns_ > kMaxFilterPatterns)
      return fail_at(call.span, fmt::format("a filter may have at most {} patterns", kMaxFilterPatterns));
    if (regex && regexes_ != nullptr) ++*regexes_;
    return nullptr;
  }

  std::vector<Attribute> attributes;

 private:
  std::size_t* regexes_;
  std::size_t patterns_ = 0;
};

}  // namespace

Result<ContentFilter> ContentFilter::compile(std::string_view text, std::size_t* regexes) {
  if (text.size() > kMaxFilterBytes) return fail("a filter may be at most {} bytes long", kMaxFilterBytes);
  MessageScope scope(regexes);
  const sql::ExprPtr syntax = WEIR_TRY(sql::parse_expression(text));
  expr::ExprPtr condition = WEIR_TRY(expr::bind(*syntax, scope));
  if (const std::uint64_t cost = expr::cost(*condition); cost > kMaxFilterCost) {
    return Failure(Error{
        fmt::format("the filter costs {} and the limit is {}", cost, kMaxFilterCost), std::nullopt,
        "use fewer terms and lighter functions, and keep patterns, paths and formats short and constant"});
  }
  return ContentFilter{std::move(scope.attributes), std::move(condition)};
}

}  // namespace weir::match
