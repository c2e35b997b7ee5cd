#pragma once

#include "data/json.h"
#include "expr/evaluation.h"

namespace weir::expr {

// Makes one array or object in the Evaluation's buffer, and stops growing once that is too long to use.
class JsonBuilder {
 public:
  static JsonBuilder array(Evaluation& evaluation) { return {evaluation, '[', ']'}; }
  static JsonBuilder object(Evaluation& evaluation) { return {evaluation, '{', '}'}; }

  bool has_room() const { return evaluation_.fits(text_.size()); }
  // Where to write the next member.
  std::string& next() { return text_.size() > 1 ? text_ += ',' : text_; }
  void add(Value value) {
    if (has_room()) append_json(next(), value);
  }
  void add(std::string_view name, Value value) {
    if (!has_room()) return;
    append_json_string(next(), name);
    append_json(text_ += ':', value);
  }
  Value finish() { return evaluation_.make(Type::Json, text_ += close_); }

 private:
  JsonBuilder(Evaluation& evaluation, char open, char close)
      : evaluation_(evaluation), text_(Evaluation::buffer() += open), close_(close) {}

  Evaluation& evaluation_;
  std::string& text_;
  char close_;
};

}  // namespace weir::expr
