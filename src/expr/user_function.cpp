#include "expr/user_function.h"

#include <algorithm>

#include "base/text.h"
#include "sql/parser.h"

namespace weir::expr {
namespace {

constexpr std::size_t kMaxCallDepth = 64;

std::size_t parameter_index(const sql::Statement& function, std::string_view name) {
  const auto& parameters = function.parameters;
  return std::ranges::find_if(parameters,
                              [&](const sql::Name& each) { return equals_ignoring_case(each.text, name); }) -
         parameters.begin();
}

class Expander {
 public:
  Expander(const Scope& scope, Span span, std::uint32_t& budget)
      : scope_(scope), span_(span), budget_(budget) {}

  Result<sql::ExprPtr> expand(const sql::Expr& call, int depth) {
    const sql::Statement& function = *scope_.user_function(call.name.text);
    if (std::ranges::any_of(calls_, [&](const Call& outer) { return outer.function == &function; }))
      return fail_at(span_, fmt::format("{}() calls itself", call.name.text));
    if (calls_.size() == kMaxCallDepth)
      return fail_at(span_, fmt::format("functions call each other more than {} deep", kMaxCallDepth));
    std::vector<sql::ExprPtr> args = WEIR_TRY(match_arguments(call, function));
    calls_.push_back({&function, std::move(args)});
    sql::ExprPtr body = function.body;
    WEIR_TRY(substitute(body, depth));
    calls_.pop_back();
    return body;
  }

 private:
  struct Call {
    const sql::Statement* function;
    std::vector<sql::ExprPtr> args;
  };

  Result<std::vector<sql::ExprPtr>> match_arguments(const sql::Expr& call,
                                                    const sql::Statement& function) const {
    const std::size_t wanted = function.parameters.size(), given = call.args.size() + call.named_args.size();
    if (given != wanted)
      return fail_at(span_, fmt::format("{}() takes {} argument{}, not {}", call.name.text, wanted,
                                        wanted == 1 ? "" : "s", given));
    if (call.over || call.filter || call.distinct)
      return fail_at(span_, fmt::format("{}() takes no OVER, FILTER or DISTINCT", call.name.text));
    std::vector<sql::ExprPtr> args = call.args;
    args.resize(wanted);
    for (const sql::NamedArg& named : call.named_args) {
      const std::size_t index = parameter_index(function, named.name.text);
      if (index == wanted || args[index])
        return fail_at(
            span_, fmt::format("{}() has no parameter '{}' left to fill", call.name.text, named.name.text));
      args[index] = named.value;
    }
    return args;
  }

  Result<sql::ExprPtr> argument(const std::string& name) const {
    const auto& [function, args] = calls_.back();
    if (const std::size_t index = parameter_index(*function, name); index < args.size()) return args[index];
    std::vector<std::string> known;
    for (const sql::Name& parameter : function->parameters) known.push_back(parameter.text);
    return fail_at(
        span_, fmt::format("{}() uses '{}', which is not one of its parameters", function->name.text, name),
        suggest(name, known));
  }

  static std::vector<sql::ExprPtr*> parts_of(sql::Expr& expr) {
    std::vector<sql::ExprPtr*> parts{&expr.filter};
    for (sql::ExprPtr& arg : expr.args) parts.push_back(&arg);
    for (sql::NamedArg& arg : expr.named_args) parts.push_back(&arg.value);
    if (expr.over) {
      for (sql::ExprPtr& key : expr.over->partition_by) parts.push_back(&key);
      for (sql::OrderItem& item : expr.over->order_by) parts.push_back(&item.expr);
      parts.push_back(&expr.over->preceding);
    }
    std::erase_if(parts, [](const sql::ExprPtr* part) { return !*part; });
    return parts;
  }

  Result<void> substitute(sql::ExprPtr& expr, int depth) {
    if (budget_ == 0 || depth > sql::kMaxExpressionHeight) return too_large();
    --budget_;
    if (expr->kind == sql::Expr::Kind::Column) {
      expr = WEIR_TRY(argument(expr->name.text));
      return {};
    }
    auto copy = std::make_shared<sql::Expr>(*expr);
    copy->span = copy->name.span = span_;
    for (sql::NamedArg& arg : copy->named_args) arg.name.span = span_;
    for (sql::ExprPtr* part : parts_of(*copy)) {
      WEIR_TRY(substitute(*part, depth + 1));
      copy->height = std::max(copy->height, (*part)->height + 1);
    }
    if (copy->height > sql::kMaxExpressionHeight) return too_large();
    const bool users =
        copy->kind == sql::Expr::Kind::Call && scope_.user_function(copy->name.text) != nullptr;
    expr = users ? WEIR_TRY(expand(*copy, depth + 1)) : sql::ExprPtr(copy);
    return {};
  }

  Failure too_large() const { return fail_at(span_, "this is too large once its functions are written out"); }

  const Scope& scope_;
  Span span_;
  std::uint32_t& budget_;
  std::vector<Call> calls_;
};

}  // namespace

Result<sql::ExprPtr> expand_user_function(const sql::Expr& call, const Scope& scope, std::uint32_t& budget) {
  return Expander(scope, call.span, budget).expand(call, 0);
}

}  // namespace weir::expr
