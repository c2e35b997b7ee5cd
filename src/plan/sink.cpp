#include "plan/sink.h"

#include <cctype>

#include "base/text.h"
#include "mqtt/topic.h"
#include "plan/arguments.h"
#include "plan/steps.h"

namespace weir::plan {
namespace {

bool needs_escape(Sink::Kind kind, unsigned char c, bool first) {
  if (c < 0x20 || c == 0x7f || c == '/' || c == '%') return true;
  switch (kind) {
    case Sink::Kind::Topic: return c == '+' || c == '#' || (first && c == '$');
    case Sink::Kind::File: return first && c == '.';
    case Sink::Kind::Url: break;
  }
  return std::isalnum(c) == 0 && c != '-' && c != '_' && c != '.' && c != '~';
}

Result<void> check_target(const Sink& sink, Span span) {
  std::string sample = sink.literals.front();
  for (std::size_t i = 1; i < sink.literals.size(); ++i) sample += "x" + sink.literals[i];
  if (sink.kind == Sink::Kind::Topic) {
    if (!mqtt::is_valid_topic(sample))
      return fail_at(span, "this is not a topic to publish to", "it cannot be empty, or hold + or #");
    if (sample.starts_with("$weir") || sample.starts_with("$SYS/"))
      return fail_at(span, "the server keeps $weir and $SYS for itself");
  } else if (sink.kind == Sink::Kind::Url) {
    const std::string& start = sink.literals.front();
    const std::size_t scheme_end = start.find("://");
    if (!sink.fills.empty() && scheme_end != std::string::npos &&
        start.find_first_of("/?", scheme_end + 4) == std::string::npos) {
      return fail_at(span, "a {column} cannot be part of a URL's host");
    }
  } else if (sample.empty() || sample.ends_with('/') || sample.ends_with(".gz")) {
    return fail_at(span, "this needs the name of a file that is not compressed");
  }
  return {};
}

Result<void> read_encoding(Builder& builder, const Relation& output, const sql::Expr& call, Sink& sink) {
  if (sink.kind == Sink::Kind::File && to_lower(sink.target).ends_with(".csv"))
    sink.encoding = Sink::Encoding::Csv;
  if (sink.kind == Sink::Kind::File && to_lower(sink.target).ends_with(".txt") &&
      output.bindings.front().find({"value"})) {
    sink.encoding = Sink::Encoding::Text;
  }
  const sql::Expr* format = find_option(call.named_args, "format");
  if (format) {
    constexpr Sink::Encoding kEncodings[] = {Sink::Encoding::Json, Sink::Encoding::Json, Sink::Encoding::Csv,
                                             Sink::Encoding::Text};
    sink.encoding = kEncodings[WEIR_TRY(choice_of(builder, *format, {"json", "jsonl", "csv", "text"}))];
  }
  if (sink.encoding != Sink::Encoding::Text) return {};
  const Result<ExprPtr> value = output.resolve({{"value"}}, call.span);
  if (!value)
    return fail_at(format->span, "text sends the column `value`, which is not selected",
                   "select it, as in 'ON' AS value");
  sink.text = *value;
  return {};
}

}  // namespace

void append_escaped(std::string& target, Sink::Kind kind, std::string_view text) {
  const bool only_dots = text.find_first_not_of('.') == std::string_view::npos;
  if (text.empty() && kind == Sink::Kind::File) target += "%00";
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto c = static_cast<unsigned char>(text[i]);
    if (kind == Sink::Kind::Url && only_dots) {
      target += "%252E";  // Servers read %2E%2E as the parent folder too.
    } else if (needs_escape(kind, c, kind == Sink::Kind::File ? i == 0 : target.empty())) {
      target += fmt::format("%{:02X}", c);
    } else {
      target += text[i];
    }
  }
}

Result<Sink> plan_sink(Builder& builder, const Relation& output, const sql::Expr& call) {
  const std::string& name = call.name.text;
  if (call.args.size() != 1)
    return fail_at(call.span, fmt::format("{}() takes where to send, and then options", name));
  Sink sink{.kind = name == "topic"  ? Sink::Kind::Topic
                    : name == "file" ? Sink::Kind::File
                                     : Sink::Kind::Url,
            .name = name,
            .span = call.span};
  sink.target = WEIR_TRY(text_of(builder, *call.args[0]));
  const Span span = call.args[0]->span;
  Template parts = WEIR_TRY(parse_template(sink.target, span));
  sink.literals = std::move(parts.literals);
  for (const std::string& column : parts.names)
    sink.fills.push_back(WEIR_TRY(output.resolve({{column}}, span)));
  WEIR_TRY(check_target(sink, span));
  WEIR_TRY(read_encoding(builder, output, call, sink));

  if (sink.kind == Sink::Kind::Topic) {
    WEIR_TRY(check_options("topic()", call.named_args, {"qos", "retain", "format"}));
    if (const sql::Expr* qos = find_option(call.named_args, "qos"))
      sink.qos = static_cast<std::uint8_t>(WEIR_TRY(count_of(builder, *qos, 0, 2)));
    if (const sql::Expr* retain = find_option(call.named_args, "retain"))
      sink.retain = WEIR_TRY(flag_of(builder, *retain));
    return sink;
  }
  for (const sql::NamedArg& option : call.named_args) {
    if (option.name.text == "format") continue;
    auto value = WEIR_TRY(constant_of(builder, *option.value));
    sink.options.push_back({option.name.text, std::move(value), option.name.span});
  }
  return sink;
}

}  // namespace weir::plan
