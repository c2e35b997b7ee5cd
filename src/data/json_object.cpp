#include "data/json_object.h"

#include "data/encoding.h"
#include "data/json.h"

namespace weir {

JsonObject& JsonObject::add(std::string_view name, Value value) {
  text_ += text_.empty() ? '{' : ',';
  append_json_string(text_, name);
  text_ += ':';
  append_json(text_, value);
  return *this;
}

JsonObject& JsonObject::add(std::string_view name, std::string_view text) {
  if (is_utf8(text)) return add(name, Value::text(text));
  std::string printable;
  append_printable(printable, text);
  return add(name, Value::text(printable));
}

std::string json_array(std::span<const std::string> items) {
  std::string array = "[";
  for (const std::string& item : items) array.append(array.size() == 1 ? "" : ",").append(item);
  return array + ']';
}

std::string JsonObject::take() { return text_.empty() ? "{}" : std::move(text_ += '}'); }

}  // namespace weir
