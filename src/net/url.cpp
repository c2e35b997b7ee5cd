#include "net/url.h"

#include <curl/curl.h>

#include <map>
#include <memory>

#include "base/check.h"
#include "base/text.h"

namespace weir::net {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

std::string part_of(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, 0);
  const CurlText owner(text, curl_free);
  return text ? text : "";
}

}  // namespace

Result<Url> parse_url(const std::string& text) {
  if (text.find('\0') != std::string::npos) return fail("the URL holds a NUL character");
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const CURLUcode code = curl_url_set(parsed.get(), CURLUPART_URL, text.c_str(), CURLU_NON_SUPPORT_SCHEME);
  if (code != CURLUE_OK)
    return fail("the URL is not scheme://host[:port][/path]: {}", curl_url_strerror(code));

  static const std::map<std::string, std::uint16_t> kPorts{
      {"http", 80}, {"https", 443}, {"mqtt", 1883}, {"mqtts", 8883}};
  Url url;
  url.scheme = to_lower(part_of(parsed.get(), CURLUPART_SCHEME));
  const auto default_port = kPorts.find(url.scheme);
  if (default_port == kPorts.end()) return fail("the URL's scheme '{}' is not supported", url.scheme);
  const std::string host = part_of(parsed.get(), CURLUPART_HOST);
  const std::string port = part_of(parsed.get(), CURLUPART_PORT);
  url.address = WEIR_TRY(parse_address(port.empty() ? host : host + ":" + port, default_port->second));
  url.path = part_of(parsed.get(), CURLUPART_PATH);
  url.has_credentials =
      !part_of(parsed.get(), CURLUPART_USER).empty() || !part_of(parsed.get(), CURLUPART_PASSWORD).empty();
  return url;
}

std::string percent_encode(std::string_view text) {
  if (text.empty()) return {};  // To libcurl, a length of zero means a C string.
  const CurlText encoded(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  WEIR_CHECK(encoded);
  return encoded.get();
}

std::string percent_decode(std::string_view text) {
  if (text.empty()) return {};
  int size = 0;
  const CurlText decoded(curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size),
                         curl_free);
  WEIR_CHECK(decoded);
  return {decoded.get(), static_cast<std::size_t>(size)};
}

}  // namespace weir::net
