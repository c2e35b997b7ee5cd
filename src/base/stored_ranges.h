#pragma once

#include "base/bytes.h"
#include "base/time.h"

// Stored numbers that are computed with. A checksum does not show that whoever wrote them was sound, so one
// that could overflow fails its reader, and gives zero.
namespace weir {

// Any time that can be read, with a window and a delay of the longest kind on top.
constexpr bool is_moment(Timestamp time) { return time >= -3 * kMaxDuration && time <= 3 * kMaxDuration; }
// Of rows or messages.
constexpr bool is_tally(std::int64_t count) { return count >= 0 && count <= std::int64_t{1} << 53; }

// `unset` is accepted too: kNever or kLongAgo, where that stands for no time.
inline Timestamp read_moment(ByteReader& in, Timestamp unset = 0) {
  const auto time = in.fixed<Timestamp>();
  if (is_moment(time) || time == unset) return time;
  in.fail();
  return 0;
}

inline std::int64_t read_tally(ByteReader& in) {
  const auto count = in.fixed<std::int64_t>();
  if (is_tally(count)) return count;
  in.fail();
  return 0;
}

// A watermark may be kLongAgo or kNever with a duration added, which means the same as that alone.
constexpr Timestamp as_watermark(Timestamp time) {
  return is_moment(time) ? time : time < 0 ? kLongAgo : kNever;
}

}  // namespace weir
