#include "server/rules/sink_options.h"

#include "base/size.h"
#include "base/text.h"
#include "data/convert.h"
#include "data/json.h"
#include "plan/arguments.h"

namespace weir::server {
namespace {

Failure needs(const format::Option& option, std::string_view what) {
  return fail_at(option.span, fmt::format("{} needs {}", option.name, what));
}

Failure unknown(const format::Option& option, std::string_view sink, const std::vector<std::string>& known) {
  return fail_at(option.span, fmt::format("{}() has no option '{}'", sink, option.name),
                 suggest(option.name, known));
}

Result<Micros> duration_of(const format::Option& option) {
  const std::optional<Micros> duration = plan::as_duration(option.value.get());
  if (!duration || *duration <= 0) return needs(option, "a duration such as '30s' or '1d'");
  return *duration;
}

Result<void> read_option(const format::Option& option, connectors::FileSinkOptions& file) {
  const Value value = option.value.get();
  if (option.name == "rotate_size") {
    Arena arena;
    file.rotate_size = parse_size(to_text(value, arena)).value_or(0);
    if (file.rotate_size == 0) return needs(option, "a size such as '100MB'");
  } else if (option.name == "rotate_every") {
    file.rotate_every = WEIR_TRY(duration_of(option));
  } else if (option.name == "keep_for") {
    file.keep_for = WEIR_TRY(duration_of(option));
  } else if (option.name == "keep_files") {
    if (!value.is(Type::Int) || value.as_int() < 1) return needs(option, "a whole number above zero");
    file.keep_files = static_cast<std::uint64_t>(value.as_int());
  } else {
    return unknown(option, "file", {"format", "rotate_size", "rotate_every", "keep_files", "keep_for"});
  }
  return {};
}

Result<void> read_headers(const format::Option& option, connectors::HttpSinkOptions& http) {
  Arena arena;
  std::vector<JsonMember> members;
  append_members(members, option.value.get(), arena);
  if (!option.value.get().is(Type::Json)) members.push_back({{}, option.value.get()});
  for (const auto& [name, value] : members) {
    const std::string_view text = value.is(Type::Text) ? value.as_text() : "";
    const std::size_t colon = text.find(':');
    if (!value.is(Type::Text) || (name.empty() && colon == std::string_view::npos))
      return needs(option, "'Name: value', or a list of those");
    http.headers.emplace_back(name.empty() ? trim(text.substr(0, colon)) : name,
                              name.empty() ? trim(text.substr(colon + 1)) : text);
  }
  return {};
}

Result<void> read_option(const format::Option& option, connectors::HttpSinkOptions& http) {
  if (option.name == "headers") return read_headers(option, http);
  if (option.name == "timeout") {
    http.timeout = WEIR_TRY(duration_of(option));
  } else if (option.name == "content_type") {
    if (!option.value.get().is(Type::Text)) return needs(option, "text such as 'application/json'");
    http.content_type = option.value.get().as_text();
  } else {
    return unknown(option, "http", {"format", "headers", "content_type", "timeout"});
  }
  return {};
}

}  // namespace

Result<connectors::SinkOptions> read_sink_options(const plan::Sink& sink) {
  connectors::SinkOptions options;
  if (sink.kind == plan::Sink::Kind::Http) {
    auto& http = options.emplace<connectors::HttpSinkOptions>();
    if (sink.encoding == plan::Sink::Encoding::Csv) http.content_type = "text/csv";
    if (sink.encoding == plan::Sink::Encoding::Text) http.content_type = "text/plain; charset=utf-8";
  }
  for (const format::Option& option : sink.options)
    WEIR_TRY(std::visit([&](auto& each) { return read_option(option, each); }, options));
  return options;
}

}  // namespace weir::server
