#pragma once

#include <optional>
#include <vector>

#include "base/result.h"
#include "data/arena.h"

// The Protocol Buffers messages of Sparkplug B. All text points into the payload.
namespace weir::format::sparkplug {

// A value as it travels, which means little without a datatype.
struct Wire {
  // In the order of their field numbers in a metric.
  enum class Kind { Int, Long, Float, Double, Boolean, String, Bytes, DataSet, Template, None };
  Kind kind = Kind::None;
  std::uint64_t bits = 0;
  std::string_view bytes;
};

struct Metric {
  std::string_view name;
  std::optional<std::uint64_t> alias;
  std::optional<std::uint64_t> timestamp_ms;
  std::uint32_t datatype = 0;  // Zero if it is not stated.
  bool is_historical = false;
  Wire value;
};

struct Message {
  std::optional<std::uint64_t> timestamp_ms;
  std::optional<std::uint64_t> sequence;
  std::vector<Metric> metrics;
};

Result<void> parse_message(std::string_view payload, Message& out);
// Arrays and data sets become Json arrays, and templates Json objects.
Result<Value> read_value(const Wire& wire, std::uint32_t datatype, Arena& arena);
// Such as "Int32"; NULL if it is not known.
Value datatype_name(std::uint32_t datatype);
// NULL if it is beyond the year 9999.
Value time_of_milliseconds(std::uint64_t milliseconds);
Value unsigned_number(std::uint64_t number);

}  // namespace weir::format::sparkplug
