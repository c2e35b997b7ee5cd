#pragma once

#include <tuple>

#include "expr/parameter.h"

// Turns a plain C++ function of one row into a Function over batches:
//
//   library.add("sqrt", [](double x) { return std::sqrt(x); });
//
// Its parameters may be `Evaluation&`, the types in parameter.h, std::optional of those for arguments that
// may be left out, and `const T&` for a Compiled type. A NULL argument gives NULL. An argument that cannot be
// converted, an empty std::optional result and a result that is not finite give NULL and are counted.
namespace weir::expr {

// Made from an argument's text: once if that is constant, and then a mistake in it is a SQL error.
template <typename T>
concept Compiled = requires(std::string_view text, const Expr& call) { T::compile(text, call); };

namespace detail {

inline constexpr std::uint64_t kCostOfCompilingEachRow = 100'000;

// Handed to each Reader in turn.
struct Arguments {
  const Expr& call;
  Evaluation& evaluation;
  std::span<const Operand> operands;
  std::size_t next = 0;
};

template <typename T>
struct Reader {
  static constexpr std::size_t kLeast = 1, kMost = 1;
  explicit Reader(Arguments& arguments) : operand(arguments.operands[arguments.next++]) {}
  bool is_null(std::uint32_t row) const { return !std::is_same_v<T, Nullable> && operand[row].is_null(); }
  bool load(std::uint32_t row, Arena& arena) { return read(operand[row], arena, value); }
  T get() const { return value; }

  Operand operand;
  T value{};
};

template <typename T>
struct Reader<std::optional<T>> {
  static constexpr std::size_t kLeast = 0, kMost = 1;
  explicit Reader(Arguments& arguments) {
    if (arguments.next < arguments.operands.size()) given.emplace(arguments);
  }
  bool is_null(std::uint32_t row) const { return given && given->is_null(row); }
  bool load(std::uint32_t row, Arena& arena) { return !given || given->load(row, arena); }
  std::optional<T> get() const { return given ? std::optional<T>(given->get()) : std::nullopt; }

  std::optional<Reader<T>> given;
};

template <>
struct Reader<Evaluation&> {
  static constexpr std::size_t kLeast = 0, kMost = 0;
  explicit Reader(Arguments& arguments) : evaluation(arguments.evaluation) {}
  static bool is_null(std::uint32_t) { return false; }
  static bool load(std::uint32_t, Arena&) { return true; }
  Evaluation& get() const { return evaluation; }

  Evaluation& evaluation;
};

template <>
struct Reader<Rest> {
  static constexpr std::size_t kLeast = 0, kMost = 0;
  explicit Reader(Arguments& arguments)
      : operands(arguments.operands.subspan(arguments.next)),
        values(arguments.evaluation.arena().allocate<Value>(operands.size())) {}
  static bool is_null(std::uint32_t) { return false; }
  bool load(std::uint32_t row, Arena&) const {
    for (std::size_t i = 0; i < operands.size(); ++i) values[i] = operands[i][row];
    return true;
  }
  Rest get() const { return {values, operands.size()}; }

  std::span<const Operand> operands;
  Value* values;
};

template <Compiled T>
struct Reader<const T&> {
  static constexpr std::size_t kLeast = 1, kMost = 1;
  explicit Reader(Arguments& arguments)
      : call(arguments.call),
        ready(static_cast<const T*>(call.prepared->by_argument[arguments.next].get())),
        operand(arguments.operands[arguments.next++]) {}
  bool is_null(std::uint32_t row) const { return operand[row].is_null(); }
  bool load(std::uint32_t row, Arena& arena) { return ready != nullptr || compile(operand[row], arena); }
  const T& get() const { return ready != nullptr ? *ready : **latest; }

  [[gnu::noinline]] bool compile(Value value, Arena& arena) {
    std::string_view text;
    if (!read(value, arena, text)) return false;
    if (!latest || text != latest_text) latest.emplace(T::compile(text, call));
    latest_text = text;
    return latest->has_value();
  }

  const Expr& call;
  const T* ready;
  Operand operand;
  std::string_view latest_text;
  std::optional<Result<T>> latest;
};

template <typename P>
Result<void> prepare_argument(Expr& call, std::size_t index, Prepared& prepared) {
  using T = std::remove_cvref_t<P>;
  if (index >= call.args.size()) return {};
  const Value value = call.args[index]->constant.get();
  if constexpr (Compiled<T>) {
    if (value.is_null()) {
      prepared.cost += kCostOfCompilingEachRow;
      return {};
    }
    std::string text;
    append_text(text, value);
    auto compiled = std::make_shared<const T>(WEIR_TRY(T::compile(text, call)));
    if constexpr (requires { compiled->cost(); }) prepared.cost += compiled->cost();
    prepared.by_argument[index] = std::move(compiled);
  } else if constexpr (std::is_same_v<T, std::optional<FixedText>>) {
    if (!value.is(Type::Text))
      return fail("the last argument of {}() must be constant text", call.function->name);
  } else if constexpr (std::is_same_v<T, Duration>) {
    if (value.is_null()) return {};
    if (to_interval(value).is_null())
      return fail("{}() needs a duration, such as '10s' or INTERVAL 1 HOUR", call.function->name);
    call.args[index] = constant(to_interval(value));
  }
  return {};
}

inline Value result(Value value, Evaluation&) { return value; }
inline Value result(bool value, Evaluation&) { return Value::boolean(value); }
inline Value result(std::int64_t value, Evaluation&) { return Value::integer(value); }
inline Value result(std::string_view value, Evaluation&) { return Value::text(value); }
inline Value result(double value, Evaluation& evaluation) {
  return std::isfinite(value) ? Value::real(value) : evaluation.unusable();
}
Value result(Time value, Evaluation& evaluation);  // Unusable outside the years 1 to 9999.
template <typename T>
Value result(std::optional<T> value, Evaluation& evaluation) {
  return value ? result(*value, evaluation) : evaluation.unusable();
}

template <typename... P>
Result<void> prepare(Expr& call) {
  auto prepared = std::make_shared<Prepared>();
  prepared->by_argument.resize(call.args.size());
  Result<void> outcome;
  std::size_t index = 0;
  ((outcome = outcome ? prepare_argument<P>(call, index, *prepared) : outcome, index += Reader<P>::kMost),
   ...);
  call.prepared = std::move(prepared);
  return outcome;
}

template <auto kFunction, typename... P>
void run(const Expr& call, Evaluation& evaluation, Rows rows, Value* out) {
  [[maybe_unused]] Arguments arguments{call, evaluation, evaluation.operands(call, rows, out)};
  std::apply(
      [&](Reader<P>&&... readers) {
        for (const std::uint32_t row : rows) {
          if ((readers.is_null(row) || ...))
            out[row] = {};
          else if ((readers.load(row, evaluation.arena()) && ...))
            out[row] = result(kFunction(readers.get()...), evaluation);
          else
            out[row] = evaluation.unusable();
        }
      },
      std::tuple<Reader<P>...>{Reader<P>(arguments)...});
}

template <auto kFunction, typename R, typename... P>
Function describe(R (*)(P...)) {
  Function function{.min_args = (Reader<P>::kLeast + ... + 0),
                    .max_args = (std::is_same_v<P, Rest> || ...) ? kAnyNumber : (Reader<P>::kMost + ... + 0),
                    .evaluate = run<kFunction, P...>,
                    .cost = kScalarCost};
  if constexpr (((Compiled<std::remove_cvref_t<P>> || std::is_same_v<P, Duration>) || ...))
    function.prepare = prepare<P...>;
  return function;
}

// GCC 12 does not take a lambda's own address as a template argument.
template <typename Lambda, typename Signature>
struct Forward;
template <typename Lambda, typename R, typename... P>
struct Forward<Lambda, R (*)(P...)> {
  static R call(P... arguments) { return Lambda{}(arguments...); }
};

}  // namespace detail

template <auto kFunction>
Function scalar() {
  return detail::describe<kFunction>(kFunction);
}

template <auto kFunction>
void Library::add(std::string_view names, std::uint32_t cost) {
  Function function = scalar<kFunction>();
  function.cost = cost;
  define(names, function);
}

template <typename Lambda>
  requires std::is_class_v<Lambda>
void Library::add(std::string_view names, Lambda) {
  add<detail::Forward<Lambda, decltype(+Lambda{})>::call>(names);
}

}  // namespace weir::expr
