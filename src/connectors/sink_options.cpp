#include "connectors/sink_options.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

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

}  // namespace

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
