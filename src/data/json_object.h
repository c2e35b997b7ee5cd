#pragma once

#include <concepts>
#include <span>
#include <string>

#include "data/value.h"

namespace weir {

// Each item is JSON already.
std::string json_array(std::span<const std::string> items);

// Builds the text of one JSON object.
class JsonObject {
 public:
  JsonObject& add(std::string_view name, Value value);
  // Bytes that are not UTF-8 are shown as escapes.
  JsonObject& add(std::string_view name, std::string_view text);
  template <std::integral T>
  JsonObject& add(std::string_view name, T number) {
    return add(name, std::is_same_v<T, bool> ? Value::boolean(number != 0)
                                             : Value::integer(static_cast<std::int64_t>(number)));
  }
  JsonObject& add_json(std::string_view name, std::string_view json) { return add(name, Value::json(json)); }
  JsonObject& add_array(std::string_view name, std::span<const std::string> items) {
    return add_json(name, json_array(items));
  }

  std::string take();

 private:
  std::string text_;
};

}  // namespace weir
