#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <tl/expected.hpp>
#include <utility>

namespace weir {

// A stretch of the text that a user wrote, in bytes.
struct Span {
  std::uint32_t offset = 0;
  std::uint32_t length = 0;
};

// Why bad input was refused, in words for the person who gave it.
struct Error {
  std::string message;
  std::optional<Span> span;
  std::string hint;
};

template <typename T = void>
using Result = tl::expected<T, Error>;
using Failure = tl::unexpected<Error>;

template <typename... Args>
Failure fail(fmt::format_string<Args...> format, Args&&... args) {
  return Failure(Error{fmt::format(format, std::forward<Args>(args)...), std::nullopt, {}});
}

inline Failure fail_at(Span span, std::string message, std::string hint = {}) {
  return Failure(Error{std::move(message), span, std::move(hint)});
}

}  // namespace weir

// Yields the value of a Result, or returns its error from the enclosing function.
#define WEIR_TRY(...)                                                         \
  ({                                                                          \
    auto weir_result = (__VA_ARGS__);                                         \
    if (!weir_result) return ::weir::Failure(std::move(weir_result.error())); \
    ::weir::detail::unwrap(std::move(weir_result));                           \
  })

namespace weir::detail {
template <typename T>
T unwrap(Result<T>&& result) {
  return std::move(*result);
}
inline void unwrap(Result<void>&&) {}
}  // namespace weir::detail
