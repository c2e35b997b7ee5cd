#pragma once

#include <optional>
#include <string>

#include "data/arena.h"
#include "data/value.h"

namespace weir {

// An Int or Float for text that spells one, else NULL.
Value parse_number(std::string_view text);

// Where a number is needed: an Int or Float, from a number, a Bool, or text that spells one. Else NULL.
Value coerce_to_number(Value value);
inline Value to_number(Value value) { return value.is_number() ? value : coerce_to_number(value); }

// Where a condition is needed: from a Bool, a number (true unless zero), or text such as 'true'.
std::optional<bool> to_bool(Value value);

// Where a time is needed: a Time, from one, ISO 8601 text or an epoch number. Else NULL.
Value to_time(Value value);

// Where a duration is needed: an Interval, from one or from text such as '10s', '-1 month 2 days' or
// '01:30:00'. Else NULL.
Value to_interval(Value value);

// As CAST to text gives it: text unquoted, times in ISO 8601, nothing for NULL.
void append_text(std::string& out, Value value);
std::string_view to_text(Value value, Arena& arena);

// What `value` stands for when it is compared with `other`; itself if it is `other` that gives way.
Value read_like(Value value, Value other);

// SQL's comparison: negative, zero or positive. Text is read as a number, time or duration when the other
// side is one. Nothing if either is NULL or they cannot be compared.
std::optional<int> compare(Value a, Value b);

// A total order for sorting, min and max: by kind of value (all numbers are one kind), then by value; NULL
// last.
int order(Value a, Value b);

}  // namespace weir
