#include "net/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/text.h"

namespace weir::net {
namespace {

std::optional<std::uint16_t> parse_port(std::string_view digits) {
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
  return error == std::errc() && end == digits.end() ? std::optional(port) : std::nullopt;
}

bool is_host_name(std::string_view host) {
  return !host.empty() && std::ranges::all_of(host, [](unsigned char c) {
    return std::isalnum(c) || c == '.' || c == '-' || c == '_';
  });
}

}  // namespace

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

Result<Address> parse_address(std::string_view text, std::optional<std::uint16_t> default_port) {
  const std::size_t colon = text.ends_with(']') ? std::string_view::npos : text.rfind(':');
  const auto port = colon == std::string_view::npos ? default_port : parse_port(text.substr(colon + 1));
  std::string host = to_lower(text.substr(0, colon));
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (!port || !(bracketed ? is_ip_address(host) : is_host_name(host))) {
    return fail("'{}' is not an address such as 127.0.0.1:1883 or [::1]:1883", text);
  }
  return Address{std::move(host), *port};
}

Result<Address> parse_listen_address(std::string_view text) {
  if (const auto port = parse_port(text)) return Address{"127.0.0.1", *port};
  Address address = WEIR_TRY(parse_address(text));
  if (address.host == "localhost") address.host = "127.0.0.1";
  if (!is_ip_address(address.host)) {
    return fail("cannot listen on the name '{}': give an IP address, or 0.0.0.0 for all", address.host);
  }
  return address;
}

bool is_ip_address(const std::string& host) {
  in6_addr parsed;
  return inet_pton(AF_INET, host.c_str(), &parsed) == 1 || inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
}

bool is_loopback(const std::string& host) {
  in_addr v4;
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24 == 127;
  in6_addr v6;
  if (inet_pton(AF_INET6, host.c_str(), &v6) != 1) return host == "localhost";
  return IN6_IS_ADDR_LOOPBACK(&v6) || (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == 127);
}

}  // namespace weir::net
