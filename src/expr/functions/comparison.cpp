#include <functional>

#include "expr/scalar.h"

namespace weir::expr {
namespace {

// The two things done with a comparison's outcomes.
struct WriteValues {
  Value* out;
  void known(std::uint32_t row, bool truth) const { out[row] = Value::boolean(truth); }
  void unknown(std::uint32_t row) const { out[row] = {}; }
};
struct KeepRows {
  std::uint32_t* out;
  void known(std::uint32_t row, bool truth) {
    *out = row;
    out += truth ? 1 : 0;
  }
  static void unknown(std::uint32_t) {}
};

// Compares values of any types, reading constant text as a time or a number only once.
class MixedComparer {
 public:
  MixedComparer(Evaluation& evaluation, bool right_is_constant)
      : evaluation_(evaluation), caches_(right_is_constant) {}

  [[gnu::noinline]] std::optional<int> operator()(Value left, Value right) {
    if (left.is_null() || right.is_null()) return std::nullopt;
    if (caches_ && left.type() != cached_for_) {
      cached_ = read_like(right, left);
      cached_for_ = left.type();
    }
    const std::optional<int> sign = compare(left, caches_ ? cached_ : right);
    if (!sign) evaluation_.unusable();
    return sign;
  }

 private:
  Evaluation& evaluation_;
  bool caches_;
  Type cached_for_ = Type::Null;
  Value cached_;
};

template <typename Holds, typename Output>
Output compare_rows(const Expr& call, Evaluation& evaluation, Rows rows, Value* scratch, Output output) {
  const Operand left = evaluation.operand(*call.args[0], rows, scratch);
  const Value fixed = call.args[1]->constant.get();
  MixedComparer mixed(evaluation, !fixed.is_null());
  const auto compare_mixed = [&](std::uint32_t row, Value right) {
    if (const std::optional<int> sign = mixed(left[row], right))
      output.known(row, Holds{}(*sign, 0));
    else
      output.unknown(row);
  };
  // Below 2^53, rounding the other side to a double cannot change the outcome.
  if (fixed.is_number() && std::abs(fixed.as_number()) < 0x1p53) {
    const double bound = fixed.as_number();
    for (const std::uint32_t row : rows) {
      if (left[row].is_number())
        output.known(row, Holds{}(left[row].as_number(), bound));
      else
        compare_mixed(row, fixed);
    }
  } else if (fixed.is(Type::Text)) {
    for (const std::uint32_t row : rows) {
      if (left[row].is(Type::Text))
        output.known(row, Holds{}(left[row].as_text(), fixed.as_text()));
      else
        compare_mixed(row, fixed);
    }
  } else {
    const Operand right = evaluation.operand(*call.args[1], rows);
    for (const std::uint32_t row : rows) {
      const Value a = left[row], b = right[row];
      const Type type = a.type() == b.type() ? a.type() : Type::Null;
      if (type == Type::Float)
        output.known(row, Holds{}(a.as_float(), b.as_float()));
      else if (type == Type::Int || type == Type::Time)
        output.known(row, Holds{}(a.as_int(), b.as_int()));
      else
        compare_mixed(row, b);
    }
  }
  return output;
}

template <typename Holds>
Function comparison(Result<ExprPtr> (*expand)(std::vector<ExprPtr>&)) {
  return {.min_args = 2,
          .max_args = 2,
          .evaluate = [](const Expr& call, Evaluation& evaluation, Rows rows,
                         Value* out) { compare_rows<Holds>(call, evaluation, rows, out, WriteValues{out}); },
          .keep = [](const Expr& call, Evaluation& evaluation, Rows rows, std::uint32_t* out) -> std::size_t {
            return compare_rows<Holds>(call, evaluation, rows, nullptr, KeepRows{out}).out - out;
          },
          .expand = expand};
}

template <char... kMirroredName>
Result<ExprPtr> put_constant_last(std::vector<ExprPtr>& args) {
  if (args[0]->kind != Expr::Kind::Constant || args[1]->kind == Expr::Kind::Constant) return nullptr;
  return call(std::string{kMirroredName...}, {args[1], args[0]});
}

Result<ExprPtr> expand_between(std::vector<ExprPtr>& args) {
  ExprPtr low = WEIR_TRY(call(">=", {args[0], args[1]}));
  ExprPtr high = WEIR_TRY(call("<=", {args[0], args[2]}));
  return call("and", {std::move(low), std::move(high)});
}

bool is_distinct_from(Nullable a, Nullable b) {
  return a.is_null() || b.is_null() ? a.is_null() != b.is_null() : compare(a, b) != 0;
}

template <int kSign>
Value extreme(Evaluation& evaluation, Nullable first, Rest others) {
  Value best = first;
  for (const Value value : others) {
    if (value.is_null()) continue;
    const std::optional<int> sign = best.is_null() ? kSign : compare(value, best);
    if (!sign) return evaluation.unusable();
    best = *sign == kSign ? read_like(value, best) : read_like(best, value);
  }
  return best;
}

}  // namespace

void add_comparisons(Library& library) {
  library.define("=", comparison<std::equal_to<>>(put_constant_last<'='>));
  library.define("<>", comparison<std::not_equal_to<>>(put_constant_last<'<', '>'>));
  library.define("<", comparison<std::less<>>(put_constant_last<'>'>));
  library.define("<=", comparison<std::less_equal<>>(put_constant_last<'>', '='>));
  library.define(">", comparison<std::greater<>>(put_constant_last<'<'>));
  library.define(">=", comparison<std::greater_equal<>>(put_constant_last<'<', '='>));
  library.define("between", {.min_args = 3, .max_args = 3, .expand = expand_between});
  library.add<is_distinct_from>("is_distinct_from");
  library.add("is_null", [](Nullable value) { return value.is_null(); });
  library.add("is_not_null", [](Nullable value) { return !value.is_null(); });
  library.add("nullif", [](Value a, Nullable b) { return compare(a, b) == 0 ? Value() : a; });
  library.add<extreme<1>>("greatest");
  library.add<extreme<-1>>("least");
}

}  // namespace weir::expr
