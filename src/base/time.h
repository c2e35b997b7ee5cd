#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weir {

using Micros = std::int64_t;     // A duration.
using Timestamp = std::int64_t;  // Microseconds since 1970-01-01T00:00:00Z.
using Instant = std::int64_t;    // Microseconds on the monotonic clock.

inline constexpr Micros kMillisecond = 1000;
inline constexpr Micros kSecond = 1000 * kMillisecond;
inline constexpr Micros kMinute = 60 * kSecond;
inline constexpr Micros kHour = 60 * kMinute;
inline constexpr Micros kDay = 24 * kHour;

// Outside every real time, yet far enough from overflow to add a duration to.
inline constexpr std::int64_t kNever = std::int64_t{1} << 62;
inline constexpr std::int64_t kLongAgo = -kNever;
inline constexpr Micros kMaxDuration = 10'000 * 366 * kDay;

// Only the edges of the program read a clock; logic takes `now` as an argument.
Timestamp wall_now();
Instant monotonic_now();

// Reads "250ms", "1.5s", "1h30m" or "10 minutes", up to kMaxDuration.
std::optional<Micros> parse_duration(std::string_view text);
// In the largest unit that divides it: "90s", "2h".
std::string format_duration(Micros duration);

constexpr std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

}  // namespace weir
