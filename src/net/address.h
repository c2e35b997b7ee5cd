#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace weir::net {

struct Address {
  std::string host;  // A name or an IP address, in lower case and without brackets.
  std::uint16_t port = 0;

  std::string text() const;  // "host:port" or "[::1]:port".
  bool operator==(const Address&) const = default;
};

// Reads "host:port" or "[::1]:port"; given a default, the port may be left out.
Result<Address> parse_address(std::string_view text, std::optional<std::uint16_t> default_port = {});

// An address to listen on: its host is an IP address, for which "localhost" may stand. A bare port is on
// loopback.
Result<Address> parse_listen_address(std::string_view text);

bool is_ip_address(const std::string& host);
bool is_loopback(const std::string& host);

}  // namespace weir::net
