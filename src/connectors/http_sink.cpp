#include "connectors/http_sink.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "connectors/http_worker.h"
#include "data/json.h"
#include "net/url.h"
#include "plan/sink.h"

namespace weir::connectors {
namespace {

Result<> check_name(const std::string& name) {
  const auto is_token = [](unsigned char c) {
    return std::isalnum(c) || std::string_view("!#$%&'*+-.^_`|~").find(c) != std::string_view::npos;
  };
  if (name.empty() || !std::ranges::all_of(name, is_token)) return fail("'{}' is not a header name", name);
  for (const char* own :
       {"Host", "Content-Length", "Transfer-Encoding", "Connection", "Expect", "Idempotency-Key"}) {
    if (equals_ignoring_case(name, own)) return fail("the header {} is Weir's to set", own);
  }
  return {};
}

Failure fail_on_unknown_secret(const std::string& name, const Secrets& secrets) {
  std::vector<std::string> names;
  for (const auto& secret : secrets) names.push_back(secret.first);
  return Failure(Error{fmt::format("there is no '{}' under [secrets]", name), {}, suggest(name, names)});
}

Result<std::string> fill_secrets(std::string_view value, const Secrets& secrets) {
  constexpr std::string_view kOpen = "{secret:";
  std::string filled;
  for (std::size_t open; (open = value.find(kOpen)) != std::string_view::npos;) {
    filled += value.substr(0, open);
    value.remove_prefix(open + kOpen.size());
    const std::string name(value.substr(0, value.find('}')));
    if (name.size() == value.size()) return fail("a {{secret:NAME}} in a header lacks its '}}'");
    const auto found = secrets.find(name);
    if (found == secrets.end()) return fail_on_unknown_secret(name, secrets);
    filled += found->second;
    value.remove_prefix(name.size() + 1);
  }
  return filled.append(value);
}

Result<> read_headers(const format::Option& option, HttpSinkOptions& http) {
  Arena arena;
  std::vector<JsonMember> members;
  append_members(members, option.value.get(), arena);
  if (!option.value.get().is(Type::Json)) members.push_back({{}, option.value.get()});
  for (const auto& [name, value] : members) {
    const std::string_view text = value.is(Type::Text) ? value.as_text() : "";
    const std::size_t colon = text.find(':');
    if (!value.is(Type::Text) || (name.empty() && colon == std::string_view::npos))
      return option_needs(option, "'Name: value', or a list of those");
    http.headers.emplace_back(name.empty() ? trim(text.substr(0, colon)) : name,
                              name.empty() ? trim(text.substr(colon + 1)) : text);
  }
  return {};
}

Result<> read_option(const format::Option& option, HttpSinkOptions& http) {
  if (option.name == "headers") return read_headers(option, http);
  if (option.name == "timeout") {
    http.timeout = WEIR_TRY(option_duration(option));
    if (http.timeout < kMillisecond || http.timeout > kHour)
      return fail_at(option.span, "a timeout must be from 1ms to 1h");
  } else if (option.name == "content_type") {
    if (!option.value.get().is(Type::Text)) return option_needs(option, "text such as 'application/json'");
    http.content_type = option.value.get().as_text();
  } else {
    return unknown_option(option, "http", {"format", "headers", "content_type", "timeout"});
  }
  return {};
}

}  // namespace

Result<HttpSinkOptions> HttpSinkOptions::read(const plan::Sink& sink) {
  if (!sink.target.starts_with("http://") && !sink.target.starts_with("https://"))
    return fail_at(sink.span, "a URL starts with http:// or https://");
  HttpSinkOptions http;
  if (sink.encoding == plan::Sink::Encoding::Csv) http.content_type = "text/csv";
  if (sink.encoding == plan::Sink::Encoding::Text) http.content_type = "text/plain; charset=utf-8";
  for (const format::Option& option : sink.options) WEIR_TRY(read_option(option, http));
  return http;
}

HttpSinkOptions HttpSinkOptions::load(ByteReader& in) {
  HttpSinkOptions options;
  options.headers.resize(in.count());
  for (auto& [name, value] : options.headers) {
    name = in.text();
    value = in.text();
  }
  options.content_type = in.text();
  options.timeout = static_cast<Micros>(in.varint());
  return options;
}

void HttpSinkOptions::save(ByteWriter& out) const {
  out.varint(headers.size());
  for (const auto& [name, value] : headers) {
    out.text(name);
    out.text(value);
  }
  out.text(content_type);
  out.varint(timeout);
}

std::string HttpSinkOptions::group_of(std::string_view rule, std::string_view url) {
  const Result<net::Url> parts = net::parse_url(std::string(url));
  return parcel_key_prefix(rule) + (parts ? parts->origin() : "");
}

std::unique_ptr<SinkWorker> HttpSinkOptions::make_worker(broker::LocalBroker& broker, SinkQueue& queue) {
  return std::make_unique<HttpWorker>(broker, queue);
}

Result<std::vector<std::string>> header_lines(const HttpSinkOptions& options, const Secrets& secrets) {
  auto headers = options.headers;
  const auto is_type = [](const auto& header) { return equals_ignoring_case(header.first, "Content-Type"); };
  if (std::ranges::none_of(headers, is_type)) headers.emplace_back("Content-Type", options.content_type);

  std::vector<std::string> lines;
  for (const auto& [name, written] : headers) {
    WEIR_TRY(check_name(name));
    const std::string value = WEIR_TRY(fill_secrets(written, secrets));
    if (trim(value).empty() || std::ranges::any_of(value, [](unsigned char c) { return std::iscntrl(c); })) {
      return fail("the value of the header {} must be one line of text", name);
    }
    lines.push_back(fmt::format("{}: {}", name, value));
  }
  return lines;
}

}  // namespace weir::connectors
