#include "cli/offload/p4_network.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/text.h"
#include "data/encoding.h"

namespace weir::cli {
namespace {

using offload::p4::Network;

constexpr unsigned kMaxPorts = 511;  // v1model's ports have 9 bits, and the last is for dropping.
constexpr const char* kStandInAddress = "192.0.2.1";

Result<std::string> ipv4(const std::string& host) {
  if (net::is_ip_address(host) && host.find(':') == std::string::npos) return host;
  return fail("'{}' is not an IPv4 address, and the P4 program handles only those", excerpt(host));
}

bool is_mac(std::string_view text) {
  if (text.size() != 17) return false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (i % 3 == 2 ? text[i] != ':' : std::isxdigit(static_cast<unsigned char>(text[i])) == 0) return false;
  }
  return true;
}

std::string_view take_part(std::string_view& text) {
  const std::string_view part = text.substr(0, text.find(','));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return trim(part);
}

Result<void> add_host(Network& network, const std::string& option) {
  std::string_view rest = option;
  const std::string address(take_part(rest));
  const std::string_view port = take_part(rest);
  Network::Host host{.mac = to_lower(trim(rest))};
  std::ranges::replace(host.mac, '-', ':');
  const auto [end, error] = std::from_chars(port.begin(), port.end(), host.port);
  if (error != std::errc() || end != port.end() || host.port >= kMaxPorts ||
      !(host.mac.empty() || is_mac(host.mac))) {
    return fail(
        "--host {}: give IP,PORT[,MAC] with a switch port under {}, such as 10.0.0.2,3,02:00:00:00:00:02",
        excerpt(option), kMaxPorts);
  }
  WEIR_TRY(ipv4(address));
  if (!network.hosts.emplace(address, host).second) return fail("--host names {} twice", address);
  return {};
}

// Port 0 is left for the devices.
void place(Network& network, const std::string& address) {
  if (network.hosts.contains(address)) return;
  unsigned port = 1;
  while (std::ranges::any_of(network.hosts, [&](const auto& host) { return host.second.port == port; }))
    ++port;
  network.hosts[address] = {port};
  fmt::print(stderr, "assuming that {0} is on port {1} of the switch; if not, give --host {0},PORT\n",
             address, port);
}

}  // namespace

Result<Network> read_network(const NetworkOptions& options, const offload::Settings& settings,
                             const net::Address& source) {
  Network network;
  for (const std::string& host : options.hosts) WEIR_TRY(add_host(network, host));
  network.server_address =
      WEIR_TRY(ipv4(options.server_address.empty() ? source.host : options.server_address));
  if (network.server_address == "0.0.0.0")
    return fail("the rules read {}: give --server-address, the one that devices send to", source.text());
  if (net::is_loopback(network.server_address))
    fmt::print(stderr, "warning: datagrams for {} never pass through a switch\n", network.server_address);
  place(network, network.server_address);
  for (const std::string& text : settings.instances) {
    const net::Address instance = WEIR_TRY(net::parse_listen_address(text));
    place(network, WEIR_TRY(ipv4(instance.host)));
    network.instances.push_back({instance.host, instance.port});
  }

  network.switch_address =
      WEIR_TRY(ipv4(settings.switch_host.empty() ? kStandInAddress : settings.switch_host));
  if (network.hosts.contains(network.switch_address) || network.switch_address == "0.0.0.0")
    return fail("[offload] switch must be an address that no host has, and {} is not",
                network.switch_address);
  if (settings.switch_host.empty()) {
    fmt::print(stderr,
               "warning: the server needs switch = \"{}\" under [offload], or it will take the switch's "
               "messages for devices' datagrams\n",
               kStandInAddress);
  }

  for (const auto& [address, host] : network.hosts) network.ports = std::max(network.ports, host.port + 1);
  if (options.ports != 0 && (options.ports < network.ports || options.ports > kMaxPorts))
    return fail("--ports is from {} to {}", network.ports, kMaxPorts);
  if (options.ports != 0) network.ports = static_cast<unsigned>(options.ports);
  return network;
}

}  // namespace weir::cli
