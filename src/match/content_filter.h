#pragma once

#include <string_view>
#include <vector>

#include "expr/expr.h"

namespace weir::match {

inline constexpr std::size_t kMaxFilterBytes = 16'384;
inline constexpr std::size_t kMaxFilterFields = 64;
inline constexpr std::size_t kMaxFilterPatterns = 16;
inline constexpr std::uint64_t kMaxFilterCost = 1000;  // By expr::cost.

// Something that a filter reads from a message.
struct Attribute {
  enum class Kind { Field, Payload, Topic };
  Kind kind = Kind::Field;
  Path path;

  bool operator==(const Attribute&) const = default;
};

// A subscription's `where`: SQL over one message. It names the fields of a JSON payload, `value` for any
// other payload, `payload` and `topic`.
struct ContentFilter {
  // The error suits a reason string; sql::describe_error adds the place. `regexes` is increased by
  // the regular expressions that were compiled, even for a filter that is then refused.
  static Result<ContentFilter> compile(std::string_view text, std::size_t* regexes = nullptr);

  std::vector<Attribute> attributes;
  expr::ExprPtr condition;  // Its columns index `attributes`.
};

}  // namespace weir::match
