#include "custom/user_operator.h"

#include "base/text.h"
#include "data/json_object.h"
#include "plan/arguments.h"
#include "plan/steps.h"

namespace weir::plan {
namespace {

using ExprKind = sql::Expr::Kind;

bool is_text(const sql::Expr& syntax) {
  return syntax.kind == ExprKind::Literal && syntax.literal.get().is(Type::Text);
}

struct OperatorCall {
  const custom::Declaration* declaration = nullptr;
  sql::ExprPtr input;
};

// `mine(stream, ...)`, or `op(stream, 'mine', ...)` with those two in either order.
Result<OperatorCall> read_call(const Builder& builder, const sql::Expr& call) {
  const custom::Declarations& declared = builder.catalog.user_operators;
  if (const auto own = declared.find(call.name.text); own != declared.end()) {
    if (call.args.size() == 1) return OperatorCall{&own->second, call.args.front()};
    return fail_at(call.span,
                   fmt::format("{}() takes a stream, and then arguments such as limit => 5", call.name.text));
  }
  if (call.args.size() != 2 || (!is_text(*call.args[0]) && !is_text(*call.args[1]))) {
    return fail_at(call.span, "op() takes a stream and the name of an [[operator]] in the configuration",
                   "write op(readings, 'smooth'), or smooth(readings)");
  }
  const std::size_t named = is_text(*call.args[1]) ? 1 : 0;
  const std::string name = to_lower(call.args[named]->literal.get().as_text());
  if (const auto found = declared.find(name); found != declared.end())
    return OperatorCall{&found->second, call.args[1 - named]};
  std::vector<std::string> names;
  for (const auto& [each, declaration] : declared) names.push_back(each);
  const std::string hint = suggest(name, names);
  return fail_at(call.args[named]->span, fmt::format("there is no operator '{}'", name),
                 hint.empty() ? "declare it as an [[operator]] in the file that -c names" : hint);
}

Result<Relation> plan_input(Builder& builder, const sql::ExprPtr& input) {
  sql::From from{.kind = sql::From::Kind::Function, .span = input->span, .call = input};
  if (input->kind == ExprKind::Column) {
    from = {.kind = sql::From::Kind::Named, .span = input->span, .name = input->name};
  } else if (is_text(*input)) {
    from.call = std::make_shared<sql::Expr>(sql::Expr{
        .kind = ExprKind::Call, .span = input->span, .name = {"file", false, input->span}, .args = {input}});
  } else if (input->kind != ExprKind::Call) {
    return fail_at(input->span, "an operator reads a stream, a WITH query, topic(...) or file(...)");
  }
  return plan_from(builder, from);
}

Result<std::string> read_arguments(Builder& builder, const sql::Expr& call) {
  std::vector<std::string> names;
  for (const sql::NamedArg& arg : call.named_args) names.push_back(arg.name.text);
  WEIR_TRY(check_options(call.name.text + "()", call.named_args, names));
  std::ranges::sort(names);
  JsonObject args;
  for (const std::string& name : names) {
    const OwnedValue value = WEIR_TRY(constant_of(builder, *find_option(call.named_args, name)));
    args.add(name, value.get());
  }
  return args.take();
}

Result<Exprs> bind_key(const custom::Declaration& declaration, const Relation& input, Span span) {
  Exprs keys;
  for (const std::string& column : declaration.key) {
    Result<ExprPtr> key = input.resolve({{column, false, std::nullopt}}, span);
    if (!key) {
      return fail_at(
          span,
          fmt::format("operator {} has the key {}, but {}", declaration.name, column, key.error().message),
          key.error().hint);
    }
    keys.push_back(std::move(*key));
  }
  return keys;
}

}  // namespace

bool is_user_operator(const Builder& builder, const sql::Expr& call) {
  return call.name.text == "op" || builder.catalog.user_operators.contains(call.name.text);
}

Result<Relation> plan_user_operator(Builder& builder, const sql::Expr& call) {
  const OperatorCall called = WEIR_TRY(read_call(builder, call));
  const custom::Declaration& declaration = *called.declaration;
  builder.plan.uses.insert("operator " + declaration.name);
  Relation relation = WEIR_TRY(plan_input(builder, called.input));
  if (!builder.options.hosting.blocks && relation.finite) {
    return fail_at(called.input->span, "in a server, an operator's rows come from topic()",
                   "use `weir run -c` to try it on files");
  }

  auto arguments = WEIR_TRY(read_arguments(builder, call));
  custom::UserOperatorSpec spec{declaration, std::move(arguments), builder.options.hosting,
                                builder.plan.latency};
  spec.keying = {WEIR_TRY(bind_key(declaration, relation, called.input->span)), relation.time,
                 builder.options.limits};
  for (const NamedColumn& column : relation.bindings.front().columns) {
    if (!column.starred) continue;
    spec.columns.push_back(column.shown);
    spec.values.push_back(column.value());
  }
  declaration.stateless ? builder.order_finished_rows(relation) : builder.put_in_time_order(relation);

  const ExprPtr row = expr::column(spec.row = builder.plan.names.add(declaration.name));
  spec.moment = builder.plan.names.add("event_time");
  relation.bindings = {{.columns = {{{"*", true}, lazy(row)}},
                        .open = [row](const Path& path, Span, bool) { return follow(row, path, 0); }}};
  relation.merged.clear();
  relation.spread.reset();
  relation.asof_time.reset();
  relation.set_time(spec.moment);
  const auto op = std::make_shared<custom::UserOperator>(std::move(spec));
  builder.plan.user_operators.push_back(op.get());
  builder.append(relation, op);
  return relation;
}

}  // namespace weir::plan
