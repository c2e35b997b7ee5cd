#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/result.h"
#include "fabric/routing/trees.h"
#include "fabric/wire/frame.h"

// The part of OpenFlow 1.3 that the controller speaks.
namespace weir::fabric::openflow {

inline constexpr std::uint64_t kCookie = 0x7765'6972'0000'0001;  // On every flow of ours: "weir", version 1.
inline constexpr Port kLastRealPort = 0xffff'ff00;
inline constexpr Port kControllerPort = 0xffff'fffd;

// A flow of table 0 that matches UDP to one port and a prefix of IPv6 addresses.
struct Match {
  Ip6 address{};
  int length = 128;
  std::uint16_t udp_port = 0;
  std::uint16_t priority = 0;

  auto operator<=>(const Match&) const = default;
};

// Where a flow sends a copy. A socket gets only the groups that it joined, so a host's copy is readdressed to
// it.
struct Exit {
  std::optional<Station> host;
  Port port = 0;

  auto operator<=>(const Exit&) const = default;
};
using Exits = std::vector<Exit>;  // In order, which puts links before hosts: readdressing cannot be undone.

struct Hello {
  bool speaks_1_3 = false;
};
struct Refusal {
  std::uint32_t xid = 0;
  std::uint16_t type = 0;
  std::uint16_t code = 0;
  bool of_packet_out = false;

  bool is_table_full() const { return type == 5 && code == 1; }
  bool is_bad_port() const { return (type == 1 && code == 11) || (type == 2 && code == 4); }
  // With the specification's name for its type.
  std::string text() const;
};
struct EchoRequest {
  std::uint32_t xid = 0;
  std::string_view data;
};
struct Features {
  SwitchId id = 0;
  bool auxiliary = false;
};
struct PacketIn {
  Port port = 0;
  std::string_view frame;
};
struct PortState {
  Port port = 0;
  bool up = false;
};
struct PortList {
  std::vector<PortState> ports;
  bool more = false;
};
struct FoundFlow {
  std::optional<Match> match;  // Nothing unless it is a flow that the controller could have written.
  Exits exits;
  std::uint16_t priority = 0;
  std::string_view raw_match;
};
struct FlowList {
  std::vector<FoundFlow> flows;  // Only those with our cookie.
  bool more = false;
};
struct FlowCount {
  std::uint32_t flows = 0;  // With our cookie.
};
struct BarrierReply {
  std::uint32_t xid = 0;
};
struct Irrelevant {};
using Message = std::variant<Irrelevant, Hello, Refusal, EchoRequest, Features, PacketIn, PortState, PortList,
                             FlowList, FlowCount, BarrierReply>;

// Takes the first message off `input`; nothing if it has not all arrived. The result points into the input.
Result<std::optional<Message>> read_message(std::string_view& input);

// Appends messages.
class Writer {
 public:
  void hello();
  void refuse_version();
  void echo_request();
  void echo_reply(const EchoRequest& request);
  void ask_features();
  void ask_ports();
  void ask_flows();
  // Returns the xid of its reply.
  std::uint32_t ask_flow_count();
  // Replaces a flow with the same match.
  void put_flow(const Match& match, const Exits& exits);
  void delete_flow(const Match& match);
  void delete_flow(const FoundFlow& flow);
  void packet_out(Port port, std::string_view frame);
  // Returns the xid of its reply.
  std::uint32_t barrier();

  std::string take() { return std::exchange(out_, {}); }

 private:
  template <typename Body>
  void message(std::uint8_t type, Body body);
  void ask_about_flows(std::uint16_t kind);

  std::string out_;
  std::uint32_t xid_ = 0;
};

}  // namespace weir::fabric::openflow
