#include "expr/binder.h"

#include <algorithm>

#include "base/text.h"
#include "expr/function.h"
#include "expr/user_function.h"

namespace weir::expr {
namespace {

using Syntax = sql::Expr;

// Nothing unless it is a name, a `.name` or a constant subscript.
std::optional<PathStep> step_of(const Syntax& syntax) {
  if (syntax.kind == Syntax::Kind::Column || syntax.kind == Syntax::Kind::Member)
    return PathStep{syntax.name.text, syntax.name.quoted};
  if (syntax.kind != Syntax::Kind::Subscript) return std::nullopt;
  const Value key = syntax.args[1]->literal.get();
  if (key.is(Type::Int)) return PathStep{.index = key.as_int()};
  if (key.is(Type::Text)) return PathStep{std::string(key.as_text()), true};
  return std::nullopt;
}

// What a call to bind() shares with those that its Scope makes meanwhile.
struct Allowance {
  std::uint32_t steps = 0;
  std::uint32_t depth = 0;
  std::vector<sql::ExprPtr> expansions;  // Kept, since a Scope may tell calls apart by their address.
};

class Binder {
 public:
  Binder(Scope& scope, Allowance& allowance) : scope_(scope), allowance_(allowance) {}

  Result<ExprPtr> bind(const Syntax& syntax) {
    if (allowance_.steps == 0 || allowance_.depth > kMaxHeight)
      return fail_at(syntax.span, "this expression is too large");
    --allowance_.steps;
    if (syntax.kind == Syntax::Kind::Literal) return constant(syntax.literal.get());
    ++allowance_.depth;
    Result<ExprPtr> bound = syntax.kind == Syntax::Kind::Call ? bind_call(syntax) : bind_path(syntax);
    --allowance_.depth;
    return bound;
  }

 private:
  Result<ExprPtr> bind_path(const Syntax& syntax) {
    Path path;
    const Syntax* base = &syntax;
    for (; std::optional<PathStep> step = step_of(*base); base = base->args[0].get()) {
      path.push_back(std::move(*step));
      if (base->kind == Syntax::Kind::Column) break;
    }
    if (path.empty()) return call("[]", WEIR_TRY(bind_all(syntax.args)), syntax.span);
    std::ranges::reverse(path);
    if (base->kind == Syntax::Kind::Column) return scope_.resolve(path, syntax.span);
    ExprPtr value = WEIR_TRY(bind(*base));
    for (const PathStep& step : path) value = WEIR_TRY(member(std::move(value), step));
    return value;
  }

  Result<std::vector<ExprPtr>> bind_all(const std::vector<sql::ExprPtr>& all) {
    std::vector<ExprPtr> bound;
    bound.reserve(all.size());
    for (const sql::ExprPtr& each : all) bound.push_back(WEIR_TRY(bind(*each)));
    return bound;
  }

  Result<ExprPtr> bind_call(const Syntax& syntax) {
    if (ExprPtr taken = WEIR_TRY(scope_.intercept(syntax))) return taken;
    if (scope_.user_function(syntax.name.text) != nullptr) {
      allowance_.expansions.push_back(WEIR_TRY(expand_user_function(syntax, scope_, allowance_.steps)));
      return bind(*allowance_.expansions.back());
    }
    WEIR_TRY(check_scalar_call(syntax));
    std::vector<ExprPtr> args = WEIR_TRY(bind_all(syntax.args));
    for (const sql::NamedArg& field : syntax.named_args) {
      args.push_back(constant(Value::text(field.name.text)));
      args.push_back(WEIR_TRY(bind(*field.value)));
    }
    return call(syntax.name.text, std::move(args), syntax.span);
  }

  Result<void> check_scalar_call(const Syntax& syntax) const {
    const std::string& name = syntax.name.text;
    if (!is_scalar_function(name)) {
      std::vector<std::string> known = scope_.other_function_names();
      if (std::ranges::find(known, name) != known.end())
        return fail_at(syntax.name.span, fmt::format("{}() cannot be used here", name));
      for (std::string& scalar : Library::standard().names()) known.push_back(std::move(scalar));
      return fail_at(syntax.name.span, fmt::format("there is no function named '{}'", name),
                     suggest(name, known));
    }
    if (syntax.over || syntax.filter || syntax.distinct)
      return fail_at(syntax.span,
                     fmt::format("{}() is not an aggregate, so it takes no OVER, FILTER or DISTINCT", name));
    if (!syntax.named_args.empty() && name != "struct_pack")
      return fail_at(syntax.named_args[0].name.span,
                     fmt::format("{}() takes its arguments by position", name));
    return {};
  }

  Scope& scope_;
  Allowance& allowance_;
};

}  // namespace

Result<ExprPtr> bind(const sql::Expr& syntax, Scope& scope) {
  thread_local Allowance allowance;
  const bool outermost = allowance.depth == 0;
  if (outermost) allowance.steps = 2 * kMaxSize;
  Result<ExprPtr> bound = Binder(scope, allowance).bind(syntax);
  if (outermost) allowance.expansions.clear();
  return bound;
}

bool is_scalar_function(std::string_view name) { return Library::standard().find(name) != nullptr; }

}  // namespace weir::expr
