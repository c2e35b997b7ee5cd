#pragma once

#include <unordered_map>

#include "expr/evaluation.h"

namespace weir::expr {

inline constexpr std::size_t kAnyNumber = SIZE_MAX;

// For expr::cost: an ordinary function, one that makes much from little, and one whose work can grow with the
// square of its input.
inline constexpr std::uint32_t kScalarCost = 4, kGeneratingCost = 100, kQuadraticCost = 2000;

struct Prepared {
  std::vector<std::shared_ptr<const void>> by_argument;  // Null where nothing could be done ahead.
  std::uint64_t cost = 0;
};

// A scalar function or operator. Most are made from a plain C++ function: see scalar.h.
struct Function {
  std::size_t min_args = 0;
  std::size_t max_args = 0;
  void (*evaluate)(const Expr& call, Evaluation&, Rows, Value* out) = nullptr;
  // Optional: filters rows without making a column of Booleans.
  std::size_t (*keep)(const Expr& call, Evaluation&, Rows, std::uint32_t* out) = nullptr;
  // Optional: changes the arguments, or gives another expression to stand for the call.
  Result<ExprPtr> (*expand)(std::vector<ExprPtr>& args) = nullptr;
  // Optional: checks and compiles constant arguments.
  Result<void> (*prepare)(Expr& call) = nullptr;
  std::uint32_t cost = 1;
  std::string_view name;
};

class Library {
 public:
  static const Library& standard();

  const Function* find(std::string_view name) const;
  std::vector<std::string> names() const;

  // `names` is a literal: the function's name, then any aliases, separated by spaces.
  void define(std::string_view names, Function function);
  // Defined in scalar.h.
  template <auto kFunction>
  void add(std::string_view names, std::uint32_t cost = kScalarCost);
  template <typename Lambda>
    requires std::is_class_v<Lambda>
  void add(std::string_view names, Lambda);

 private:
  std::unordered_map<std::string_view, Function> functions_;
};

// One for each file in functions/.
void add_arithmetic(Library& library);
void add_binary_functions(Library& library);
void add_casts(Library& library);
void add_comparisons(Library& library);
void add_conditionals(Library& library);
void add_formatting_functions(Library& library);
void add_geography_functions(Library& library);
void add_json_functions(Library& library);
void add_list_functions(Library& library);
void add_math_functions(Library& library);
void add_membership(Library& library);
void add_pattern_functions(Library& library);
void add_text_functions(Library& library);
void add_time_functions(Library& library);

}  // namespace weir::expr
