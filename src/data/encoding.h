#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "data/value.h"

namespace weir {

bool is_utf8(std::string_view bytes);
// Text if it is UTF-8, else Bytes.
inline Value text_or_bytes(std::string_view bytes) {
  return is_utf8(bytes) ? Value::text(bytes) : Value::bytes(bytes);
}

inline Value text_or_null(std::string_view text) { return text.empty() ? Value() : Value::text(text); }
// NULL for kNever and kLongAgo.
inline Value time_or_null(Timestamp time) {
  return -kMaxDuration < time && time < kMaxDuration ? Value::time(time) : Value();
}

// The standard alphabet, padded.
void append_base64(std::string& out, std::string_view bytes);
std::optional<std::string> decode_base64(std::string_view text);

// Safe to show on a terminal or in a log line: control characters and bytes that are not UTF-8 become
// escapes.
void append_printable(std::string& out, std::string_view bytes);
// The same, cut to `most` bytes of input and then ended with "...".
std::string excerpt(std::string_view bytes, std::size_t most = 80);

}  // namespace weir
