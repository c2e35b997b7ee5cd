#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

// Keys and values are any bytes. Keys belong to a named space and sort bytewise.
namespace weir::store {

struct Change {
  enum class Kind : std::uint8_t { kPut, kErase, kEraseRange };

  static Change put(std::string space, std::string key, std::string value) {
    return {Kind::kPut, std::move(space), std::move(key), std::move(value)};
  }
  static Change erase(std::string space, std::string key) {
    return {Kind::kErase, std::move(space), std::move(key), {}};
  }
  // Every key in [from, to). An empty `to` is the end of the space.
  static Change erase_range(std::string space, std::string from, std::string to) {
    return {Kind::kEraseRange, std::move(space), std::move(from), std::move(to)};
  }
  static Change erase_prefix(std::string space, const std::string& prefix);

  Kind kind;
  std::string space;
  std::string key;
  std::string value;
};

// The first `limit` keys that start with `prefix` and are not before `from`.
struct Scan {
  std::string space;
  std::string prefix;
  std::string from;
  std::size_t limit = SIZE_MAX;
};

struct KeyValue {
  std::string key;
  std::string value;
};

// The first key after all that start with `prefix`; empty if there is none.
std::string prefix_end(std::string prefix);
// Eight bytes that sort as the number does.
std::string ordered_key(std::uint64_t number);

}  // namespace weir::store
