#include "offload/ebpf/next_hop.h"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sys/ioctl.h>

#include <cstring>

#include "base/file.h"

namespace weir::offload {
namespace {

struct Route {
  std::uint32_t interface = 0;
  in_addr_t source = 0;
  in_addr_t neighbour = 0;
};

std::optional<Route> find_route(in_addr_t to) {
  const struct Request {
    nlmsghdr header;
    rtmsg route;
    rtattr attribute;
    in_addr_t to;
  } request{{sizeof request, RTM_GETROUTE, NLM_F_REQUEST, 1, 0},
            {.rtm_family = AF_INET, .rtm_dst_len = 32},
            {sizeof(rtattr) + sizeof to, RTA_DST},
            to};
  struct {
    nlmsghdr header;
    rtmsg route;
    char attributes[1024];
  } reply{};
  const Descriptor socket(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  if (send(socket.get(), &request, sizeof request, 0) < 0) return std::nullopt;
  const ssize_t size =
      recv(socket.get(), &reply, sizeof reply, MSG_DONTWAIT) - ssize_t{sizeof(nlmsghdr) + sizeof(rtmsg)};
  if (size < 0 || reply.header.nlmsg_type != RTM_NEWROUTE || reply.route.rtm_type != RTN_UNICAST)
    return std::nullopt;

  Route route{.neighbour = to};
  struct {
    rtattr header;
    std::uint32_t value;
  } attribute{};
  for (ssize_t at = 0; at + ssize_t{sizeof attribute} <= size; at += RTA_ALIGN(attribute.header.rta_len)) {
    std::memcpy(&attribute, reply.attributes + at, sizeof attribute);
    if (attribute.header.rta_len < sizeof(rtattr)) return std::nullopt;
    if (attribute.header.rta_type == RTA_OIF) route.interface = attribute.value;
    if (attribute.header.rta_type == RTA_PREFSRC) route.source = attribute.value;
    if (attribute.header.rta_type == RTA_GATEWAY) route.neighbour = attribute.value;
  }
  return route;
}

std::optional<ether_header> find_ethernet_header(const Route& route) {
  const Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq own{};
  arpreq neighbour{};
  const sockaddr_in address{AF_INET, 0, {route.neighbour}, {}};
  std::memcpy(&neighbour.arp_pa, &address, sizeof address);
  if (!if_indextoname(route.interface, own.ifr_name) || !if_indextoname(route.interface, neighbour.arp_dev) ||
      ioctl(socket.get(), SIOCGIFHWADDR, &own) != 0 || own.ifr_hwaddr.sa_family != ARPHRD_ETHER ||
      ioctl(socket.get(), SIOCGARP, &neighbour) != 0 || (neighbour.arp_flags & ATF_COM) == 0)
    return std::nullopt;
  ether_header header{.ether_type = htons(ETHERTYPE_IP)};
  std::memcpy(header.ether_dhost, neighbour.arp_ha.sa_data, ETH_ALEN);
  std::memcpy(header.ether_shost, own.ifr_hwaddr.sa_data, ETH_ALEN);
  return header;
}

}  // namespace

std::optional<NextHop> find_next_hop(const sockaddr_in& to, std::uint16_t from_port) {
  const std::optional<Route> route = find_route(to.sin_addr.s_addr);
  const std::optional<ether_header> ethernet = route ? find_ethernet_header(*route) : std::nullopt;
  if (!route || !ethernet) return std::nullopt;
  iphdr ip{};
  ip.version = 4;
  ip.ihl = sizeof ip / 4;
  ip.frag_off = htons(IP_DF);
  ip.ttl = IPDEFTTL;
  ip.protocol = IPPROTO_UDP;
  ip.saddr = route->source;
  ip.daddr = to.sin_addr.s_addr;
  udphdr udp{};
  udp.source = htons(from_port);
  udp.dest = to.sin_port;

  NextHop hop{route->interface};
  std::memcpy(hop.headers.data(), &*ethernet, sizeof *ethernet);
  std::memcpy(&hop.headers[sizeof *ethernet], &ip, sizeof ip);
  std::memcpy(&hop.headers[sizeof *ethernet + sizeof ip], &udp, sizeof udp);
  return hop;
}

std::set<in_addr_t> local_addresses() {
  std::set<in_addr_t> addresses;
  ifaddrs* all = nullptr;
  if (getifaddrs(&all) != 0) return addresses;
  for (const ifaddrs* each = all; each; each = each->ifa_next) {
    if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET)
      addresses.insert(reinterpret_cast<const sockaddr_in*>(each->ifa_addr)->sin_addr.s_addr);
  }
  freeifaddrs(all);
  return addresses;
}

}  // namespace weir::offload
