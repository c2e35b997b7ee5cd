#pragma once

#include <string>
#include <string_view>

#include "net/address.h"

namespace weir::net {

// The parts of an http, https, mqtt or mqtts URL, as libcurl will read them when it connects.
struct Url {
  std::string scheme;
  Address address;  // With the scheme's port, if none was written.
  std::string path;
  bool has_credentials = false;

  bool is_http() const { return scheme.starts_with("http"); }
  bool is_secure() const { return scheme.ends_with('s'); }
  std::string origin() const { return scheme + "://" + address.text(); }
  bool operator==(const Url&) const = default;
};

// The error does not quote the URL, which may hold a secret.
Result<Url> parse_url(const std::string& text);

// Leaves only letters, digits and "-._~" as they are.
std::string percent_encode(std::string_view text);
std::string percent_decode(std::string_view text);

}  // namespace weir::net
