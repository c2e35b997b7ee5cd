#pragma once

#include "dataflow/flow.h"
#include "net/address.h"
#include "plan/udp.h"

// From the flows that read udp() to what is done at each address.
namespace weir::udp {

// One source of one flow.
struct Lane {
  std::string owner;  // "rule hot"
  std::string topic;
  // The same whatever other rules there are, for as long as this one can keep its state.
  std::uint32_t action = 0;
  std::shared_ptr<const plan::UdpSource> source;
  bool paused = false;
  std::size_t flow = 0;          // Its place among those given to derive(),
  std::size_t source_index = 0;  // and in that one's plan.
};

struct PortPlan {
  net::Address address;
  std::uint32_t id = 0;  // No other address or lane has it.
  std::vector<Lane> lanes;
  // What can run in the kernel or a switch. If the lanes' filters are such that a datagram can be for several
  // lanes, it only drops what none wants.
  std::optional<offload::Plan> front;
  std::vector<offload::Plan> behind;  // Stages that then run in user space, each on all that comes up.
  std::string limitation;             // Why there is no front, or why there is anything behind.
};

std::vector<PortPlan> derive(std::span<const dataflow::Flow* const> flows);

}  // namespace weir::udp
