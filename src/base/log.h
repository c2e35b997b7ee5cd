#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "base/time.h"

// One line per event on stderr, from any thread. Each call site has its own rate limit, so a flood of
// one kind of event cannot hide another.
namespace weir::log {

enum class Level : std::uint8_t { kInfo, kWarning, kError };

// Control characters become \xNN, so that a client's text cannot forge a line or drive a terminal.
std::string escape(std::string_view text);

// Admits kBurst events in each kPeriod.
class RateLimit {
 public:
  static constexpr int kBurst = 20;
  static constexpr Micros kPeriod = 5 * kSecond;

  bool admit(Instant now);
  // How many were turned away since this was last asked.
  std::uint64_t take_suppressed();

 private:
  Instant period_end_ = kLongAgo;
  int admitted_ = 0;
  std::uint64_t suppressed_ = 0;
};

void write(Level level, fmt::string_view format, fmt::format_args args);

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kInfo, format, fmt::make_format_args(args...));
}
template <typename... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kWarning, format, fmt::make_format_args(args...));
}
template <typename... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kError, format, fmt::make_format_args(args...));
}

}  // namespace weir::log
