#include <algorithm>

#include "expr/scalar.h"

namespace weir::expr {
namespace {

// The constants of an IN, sorted so that a value is compared with few of them, with the outcome of comparing
// it with each.
class ConstantSet {
 public:
  explicit ConstantSet(std::span<const ExprPtr> items) {
    for (const ExprPtr& item : items) {
      const Value value = item->constant.get();
      (value.is_number() ? numbers_ : value.is(Type::Text) ? texts_ : others_).push_back(value);
      if (!value.is(Type::Text)) continue;
      if (const Value number = parse_number(value.as_text()); !number.is_null())
        texts_as_numbers_.push_back(number);
    }
    for (std::vector<Value>* group : {&numbers_, &texts_, &texts_as_numbers_})
      std::ranges::sort(*group, sorts_before);
  }

  Value contains(Value value, Evaluation& evaluation) const {
    Search search;
    if (!numbers_.empty()) search.among_sorted(numbers_, to_number(value));
    if (value.is(Type::Text)) {
      search.among_sorted(texts_, value);
    } else if (value.is_number()) {
      search.among_sorted(texts_as_numbers_, value);
      search.incomparable |= texts_as_numbers_.size() < texts_.size();
    } else {
      search.among(texts_, value);
    }
    search.among(others_, value);
    if (search.found) return Value::boolean(true);
    return search.incomparable ? evaluation.unusable() : search.met_null ? Value() : Value::boolean(false);
  }

 private:
  struct Search {
    bool found = false, incomparable = false, met_null = false;

    void among_sorted(const std::vector<Value>& items, Value value) {
      if (value.is_null())
        incomparable = true;
      else
        found = found || std::ranges::binary_search(items, value, sorts_before);
    }
    void among(const std::vector<Value>& items, Value value) {
      for (const Value item : items) {
        const std::optional<int> sign = compare(value, item);
        found |= sign == 0;
        (item.is_null() ? met_null : incomparable) |= !sign;
      }
    }
  };

  std::vector<Value> numbers_, texts_, texts_as_numbers_, others_;
};

void evaluate_in(const Expr& call, Evaluation& evaluation, Rows rows, Value* out) {
  const auto& set = *static_cast<const ConstantSet*>(call.prepared->by_argument[0].get());
  const Operand values = evaluation.operand(*call.args[0], rows, out);
  for (const std::uint32_t row : rows)
    out[row] = values[row].is_null() ? Value() : set.contains(values[row], evaluation);
}

Result<ExprPtr> expand_in(std::vector<ExprPtr>& args) {
  const std::span<const ExprPtr> items = std::span(args).subspan(1);
  const auto is_constant = [](const ExprPtr& item) { return item->kind == Expr::Kind::Constant; };
  if (items.size() > 1 && std::ranges::all_of(items, is_constant)) return nullptr;
  std::vector<ExprPtr> equalities;
  for (const ExprPtr& item : items) equalities.push_back(WEIR_TRY(call("=", {args[0], item})));
  return equalities.size() == 1 ? equalities[0] : call("or", std::move(equalities));
}

Result<void> prepare_in(Expr& call) {
  auto prepared = std::make_shared<Prepared>();
  prepared->by_argument.push_back(std::make_shared<ConstantSet>(std::span(call.args).subspan(1)));
  call.prepared = std::move(prepared);
  return {};
}

}  // namespace

void add_membership(Library& library) {
  library.define("in", {.min_args = 2,
                        .max_args = kAnyNumber,
                        .evaluate = evaluate_in,
                        .expand = expand_in,
                        .prepare = prepare_in});
}

}  // namespace weir::expr
