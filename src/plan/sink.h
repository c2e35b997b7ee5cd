#pragma once

#include <string>
#include <vector>

#include "expr/expr.h"
#include "format/decoder.h"

namespace weir::plan {

// Where a rule's rows go.
struct Sink {
  enum class Kind { Topic, File, Url };  // What the target is.
  enum class Encoding { Json, Csv, Text };

  Kind kind = Kind::Topic;
  std::string name;  // Whoever runs the plan knows which names there are, and their options.
  Span span;
  std::string target;                 // As written.
  std::vector<std::string> literals;  // The text around the {column}s: one more than there are of those.
  std::vector<expr::ExprPtr> fills;

  Encoding encoding = Encoding::Json;
  expr::ExprPtr text;  // The column `value`, for Encoding::Text.
  std::uint8_t qos = 0;
  bool retain = false;
  std::vector<format::Option> options;  // Of any sink but a topic.
};

// Appends a column's value to a target, escaped so that it stays one level of the topic, path or URL.
void append_escaped(std::string& target, Sink::Kind kind, std::string_view text);

}  // namespace weir::plan
