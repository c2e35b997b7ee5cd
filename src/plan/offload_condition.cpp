#include "plan/offload_condition.h"

#include <algorithm>
#include <numeric>

namespace weir::plan {
namespace {

using format::BinaryField;
using offload::Comparison;
using Term = std::vector<Comparison>;
using Terms = std::vector<Term>;

// More than an action may have, since a later AND can remove some.
constexpr std::size_t kMostTermsOnTheWay = 256;

// A float's bits are read as a signed integer.
// The stretches of raw values over which the field is not NULL, and only rises or only falls.
std::vector<Comparison> monotone_ranges(const BinaryField& field) {
  const offload::Field raw = raw_field(field);
  if (field.kind != BinaryField::Kind::Float) return {{raw, raw.lowest(), raw.highest()}};
  const std::int64_t largest = field.width == 4 ? 0x7f7f'ffff : 0x7fef'ffff'ffff'ffff;
  return {{raw, raw.lowest(), raw.lowest() + largest}, {raw, 0, largest}};
}

Value value_at(const BinaryField& field, std::int64_t raw) {
  const auto bits = static_cast<std::uint64_t>(raw);
  return field.value_of(field.kind == BinaryField::Kind::Float && field.width == 4 ? bits & UINT32_MAX
                                                                                   : bits);
}

bool is_comparable(const BinaryField& field) {
  return std::ranges::none_of(monotone_ranges(field), [&](const Comparison& range) {
    return value_at(field, range.low).is_null() || value_at(field, range.high).is_null();
  });
}

// The raw values for which an inequality holds. The bound is searched for with SQL's own comparison, so that
// scales and rounding cannot make the two differ.
Terms where_holds(const BinaryField& field, std::string_view inequality, const expr::ExprPtr& constant) {
  const auto holds = [&](std::int64_t raw) {
    return (*expr::call(inequality, {expr::constant(value_at(field, raw)), constant}))
        ->constant.get()
        .is_true();
  };
  Terms terms;
  for (Comparison range : monotone_ranges(field)) {
    const bool at_low = holds(range.low), at_high = holds(range.high);
    if (at_low != at_high) {
      std::int64_t low = range.low, high = range.high;
      while (low + 1 < high) {
        const std::int64_t middle = std::midpoint(low, high);
        (holds(middle) == at_low ? low : high) = middle;
      }
      at_low ? range.high = low : range.low = high;
    }
    if (at_low || at_high) terms.push_back({range});
  }
  return terms;
}

// False if the term can then never hold.
bool narrow(Term& term, const Comparison& by) {
  const auto same = std::ranges::find(term, by.field, &Comparison::field);
  if (same == term.end()) {
    term.push_back(by);
    return true;
  }
  same->low = std::max(same->low, by.low);
  same->high = std::min(same->high, by.high);
  return same->low <= same->high;
}

Terms both(const Terms& left, const Terms& right) {
  Terms terms;
  for (const Term& first : left) {
    for (const Term& second : right) {
      Term term = first;
      if (std::ranges::all_of(second, [&](const Comparison& each) { return narrow(term, each); }))
        terms.push_back(std::move(term));
    }
  }
  return terms;
}

Terms either(Terms left, const Terms& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

Terms where_compares(const BinaryField& field, std::string_view op, const expr::ExprPtr& constant) {
  if (op == "=") return both(where_holds(field, ">=", constant), where_holds(field, "<=", constant));
  if (op == "<>") return either(where_holds(field, "<", constant), where_holds(field, ">", constant));
  return where_holds(field, op, constant);
}

struct Operator {
  std::string_view name, mirrored, negated;
};
constexpr Operator kOperators[] = {{"=", "=", "<>"},  {"<>", "<>", "="}, {"<", ">", ">="},
                                   {"<=", ">=", ">"}, {">", "<", "<="},  {">=", "<=", "<"}};

const Operator* find_operator(std::string_view name) {
  const auto* found = std::ranges::find(kOperators, name, &Operator::name);
  return found == std::end(kOperators) ? nullptr : found;
}

Failure too_large() {
  return fail("the data path has room for {} comparisons in {} alternatives", offload::kMaxComparisons,
              offload::kMaxTerms);
}

Result<offload::Condition> add_terms(const Terms& terms, offload::Action& action) {
  std::vector<Comparison> comparisons = action.comparisons;
  offload::Condition condition;
  for (const Term& term : terms) {
    unsigned mask = 0;
    for (const Comparison& comparison : term) {
      const auto index =
          static_cast<std::size_t>(std::ranges::find(comparisons, comparison) - comparisons.begin());
      if (index == offload::kMaxComparisons) return too_large();
      if (index == comparisons.size()) comparisons.push_back(comparison);
      mask |= 1U << index;
    }
    if (std::ranges::count(condition.terms, mask) == 0)
      condition.terms.push_back(static_cast<std::uint16_t>(mask));
  }
  if (condition.terms.size() > offload::kMaxTerms) return too_large();
  action.comparisons = std::move(comparisons);
  return condition;
}

}  // namespace

offload::Field raw_field(const BinaryField& field) {
  return {static_cast<std::uint16_t>(field.offset), static_cast<std::uint8_t>(field.width),
          field.kind != BinaryField::Kind::Unsigned, !field.little_endian};
}

const BinaryField* DatagramFields::find(const expr::Expr& value) const {
  if (value.kind != expr::Expr::Kind::Column) return nullptr;
  const auto column = std::ranges::find(source_.columns, value.column, &SourceColumn::id);
  if (column == source_.columns.end() || column->kind != SourceColumn::Kind::Field) return nullptr;
  const format::Field& field = column->field;
  return field.kind == format::Field::Kind::Named && field.path.size() == 1 ? layout_.find(field.path[0])
                                                                            : nullptr;
}

Result<offload::Field> DatagramFields::integer(const expr::ExprPtr& value) const {
  const BinaryField* field = find(*value);
  if (!field || !field->is_integer())
    return fail("{} is not an integer field of the layout, without a scale", plan_.names.sql(value));
  return raw_field(*field);
}

Result<offload::Condition> DatagramFields::condition(const expr::ExprPtr& value,
                                                     offload::Action& action) const {
  return add_terms(WEIR_TRY(terms_of(value, false)), action);
}

// NOT is pushed down to the comparisons, where NULL stays outside both a range and its opposite.
Result<Terms> DatagramFields::terms_of(const expr::ExprPtr& value, bool negated) const {
  if (value->kind == expr::Expr::Kind::Constant && value->constant.get().is(Type::Bool))
    return value->constant.get().as_bool() != negated ? Terms{Term{}} : Terms{};
  const std::string_view name = expr::function_name(*value);
  if (name == "not") return terms_of(value->args.front(), !negated);
  if (name != "and" && name != "or" && name != "in") return terms_of_comparison(value, negated);

  const bool needs_all = (name == "and") != negated;
  Terms terms = needs_all ? Terms{Term{}} : Terms{};
  for (std::size_t i = name == "in" ? 1 : 0; i < value->args.size(); ++i) {
    const expr::ExprPtr part =
        name == "in" ? WEIR_TRY(expr::call("=", {value->args.front(), value->args[i]})) : value->args[i];
    const Terms more = WEIR_TRY(terms_of(part, negated));
    terms = needs_all ? both(terms, more) : either(std::move(terms), more);
    if (terms.size() > kMostTermsOnTheWay) return too_large();
  }
  return terms;
}

Result<Terms> DatagramFields::terms_of_comparison(const expr::ExprPtr& value, bool negated) const {
  const Operator* op = find_operator(expr::function_name(*value));
  for (std::size_t side = 0; op && side < 2; ++side) {
    const BinaryField* field = find(*value->args[side]);
    const expr::ExprPtr& other = value->args[1 - side];
    if (!field || other->kind != expr::Expr::Kind::Constant || !other->constant.get().is_number()) continue;
    if (!is_comparable(*field)) return fail("the scale of {} can overflow", field->name);
    if (side == 1) op = find_operator(op->mirrored);
    return where_compares(*field, negated ? op->negated : op->name, other);
  }
  return fail("{} does not compare a field of the layout with a number", plan_.names.sql(value));
}

std::optional<offload::Action> any_filter_of(std::span<const offload::Action* const> actions) {
  Terms terms;
  for (const offload::Action* action : actions) {
    for (const unsigned mask : action->filter.terms) {
      Term& term = terms.emplace_back();
      for (std::size_t i = 0; i < action->comparisons.size(); ++i) {
        if ((mask >> i & 1U) != 0) term.push_back(action->comparisons[i]);
      }
    }
  }
  offload::Action any;
  const Result<offload::Condition> filter = add_terms(terms, any);
  if (!filter) return std::nullopt;
  any.filter = *filter;
  return any;
}

}  // namespace weir::plan
