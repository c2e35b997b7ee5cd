#pragma once

#include "offload/p4/program.h"
#include "offload/p4/switch_state.h"

namespace weir::offload::p4 {

// Where the switch stands. Addresses are IPv4.
struct Network {
  struct Host {
    unsigned port = 0;  // Of the switch.
    std::string mac;    // If empty, what is sent to it is an Ethernet broadcast on that port alone.
  };
  struct Instance {
    std::string address;
    std::uint16_t udp_port = 0;
  };

  std::string switch_address;  // The source of what the switch emits.
  std::string server_address;
  std::vector<Instance> instances;    // Instance i is at i mod their number; with none, in the server.
  std::map<std::string, Host> hosts;  // By address. Has the server and each instance.
  unsigned ports = 0;                 // Other traffic is flooded to ports 0 to this less 1.
};

inline constexpr std::uint32_t kDefaultKeys = 1024;

// Takes `state` to the plan, in an order that is safe while packets flow. An action with a key gets `keys`
// cells, a power of two. Gives, by action, why any stage is left to the server.
Result<std::map<std::uint32_t, std::string>> install(const Plan& plan, const Shape& shape,
                                                     const Network& network, std::uint32_t keys,
                                                     SwitchState& state);

// Has the switch pass every datagram on.
void uninstall(SwitchState& state);

}  // namespace weir::offload::p4
