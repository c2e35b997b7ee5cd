#include <map>

#include "fabric/wire/network_order.h"
#include "fabric/wire/openflow.h"
#include "fabric/wire/openflow_numbers.h"

namespace weir::fabric::openflow {
namespace {

using Fields = std::map<std::uint32_t, std::string_view>;

// What follows a type and a length, which counts those two.
std::string_view take_element(NetReader& in) { return in.take(std::size_t{in.u16()} - 4); }

Fields read_fields(NetReader& in) {
  if (in.u16() != kMatchOxm) in.fail();
  NetReader list(take_element(in));
  in.take(padding_after(list.rest().size() + 4));
  Fields fields;
  while (!list.at_end()) {
    const std::uint32_t header = list.u32();
    fields[header] = list.take(header & 0xff);
  }
  if (!list.ok()) in.fail();
  return fields;
}

std::optional<Match> as_match(Fields fields, std::uint16_t priority) {
  if (fields.size() != 4 || NetReader(fields[kEthType]).u16() != kEtherTypeIp6 ||
      NetReader(fields[kIpProto]).u8() != kProtocolUdp || !fields.contains(kUdpDst))
    return std::nullopt;
  const bool masked = !fields.contains(kIp6Dst);
  NetReader address(fields[masked ? kIp6DstMasked : kIp6Dst]);
  Match match{address.array<Ip6>(), 128, NetReader(fields[kUdpDst]).u16(), priority};
  if (masked) {
    const auto mask = address.array<Ip6>();
    match.length = 0;
    for (const std::uint8_t byte : mask) match.length += std::popcount(byte);
    if (mask != mask_of(match.length)) return std::nullopt;
  }
  return address.ok() ? std::optional(match) : std::nullopt;
}

std::optional<Exits> as_exits(std::string_view instructions) {
  Exits exits;
  if (instructions.empty()) return exits;
  NetReader outer(instructions);
  const std::uint16_t kind = outer.u16();
  NetReader actions(take_element(outer));
  if (kind != kApplyActions || !outer.at_end()) return std::nullopt;
  actions.take(4);
  std::optional<Station> host;
  while (!actions.at_end()) {
    const std::uint16_t type = actions.u16();
    NetReader action(take_element(actions));
    const std::uint32_t first = action.u32();
    if (type == kActionOutput) {
      exits.push_back({host, first});
    } else if (type == kActionSetField && first == kEthDst) {
      host = Station{action.array<Mac>(), host.value_or(Station{}).ip};
    } else if (type == kActionSetField && first == kIp6Dst) {
      host = Station{host.value_or(Station{}).mac, action.array<Ip6>()};
    } else {
      return std::nullopt;
    }
  }
  return actions.ok() && std::ranges::is_sorted(exits) ? std::optional(exits) : std::nullopt;
}

Hello read_hello(NetReader& in, std::uint8_t version) {
  Hello hello{version >= kVersion};
  while (!in.at_end()) {
    const std::uint16_t type = in.u16();
    NetReader element(take_element(in));
    in.take(std::min(in.rest().size(), padding_after(element.rest().size() + 4)));
    if (type == kVersionBitmap) hello.speaks_1_3 = (element.u32() >> kVersion & 1) != 0;
  }
  return hello;
}

// The start of the refused request follows the code.
Refusal read_refusal(NetReader& in, std::uint32_t xid) {
  Refusal refusal{xid, in.u16(), in.u16()};
  refusal.of_packet_out = in.rest().size() >= kHeaderBytes && in.rest()[1] == kPacketOut;
  return refusal;
}

Features read_features(NetReader& in) {
  Features features{in.u64()};
  in.take(5);
  features.auxiliary = in.u8() != 0;
  in.take(10);
  return features;
}

PacketIn read_packet_in(NetReader& in) {
  in.take(16);
  Fields fields = read_fields(in);
  if (!fields.contains(kInPort)) in.fail();
  in.take(2);
  return {NetReader(fields[kInPort]).u32(), in.rest()};
}

PortState read_port(NetReader& in) {
  constexpr std::uint32_t kDown = 1, kNoReceive = 1 << 2, kNoForward = 1 << 5, kLinkDown = 1,
                          kBlocked = 1 << 1;
  const Port port = in.u32();
  in.take(28);
  const std::uint32_t config = in.u32(), state = in.u32();
  in.take(24);
  return {port, (config & (kDown | kNoReceive | kNoForward)) == 0 && (state & (kLinkDown | kBlocked)) == 0};
}

PortState read_port_status(NetReader& in) {
  constexpr std::uint8_t kDeleted = 1;
  const std::uint8_t reason = in.u8();
  in.take(7);
  const PortState state = read_port(in);
  return {state.port, state.up && reason != kDeleted};
}

void read_flow(NetReader& list, std::vector<FoundFlow>& flows) {
  NetReader in(list.take(std::size_t{list.u16()} - 2));
  FoundFlow flow;
  in.take(10);
  flow.priority = in.u16();
  const bool expires = in.u32() != 0;
  in.take(6);
  const std::uint64_t cookie = in.u64();
  in.take(16);
  const std::string_view from_match = in.rest();
  Fields fields = read_fields(in);
  if (!in.ok()) return list.fail();
  flow.raw_match = from_match.substr(0, from_match.size() - in.rest().size());
  if (std::optional<Exits> exits = as_exits(in.rest()); exits && !expires) {
    flow.match = as_match(std::move(fields), flow.priority);
    flow.exits = std::move(*exits);
  }
  if (cookie == kCookie) flows.push_back(std::move(flow));
}

Message read_multipart(NetReader& in) {
  const std::uint16_t type = in.u16();
  const bool more = (in.u16() & 1) != 0;
  in.take(4);
  if (type == kMultipartPorts) {
    PortList list{.more = more};
    while (!in.at_end()) list.ports.push_back(read_port(in));
    return list;
  }
  if (type == kMultipartAggregate) {
    in.take(16);
    return FlowCount{in.u32()};
  }
  if (type != kMultipartFlows) return Irrelevant{};
  FlowList list{.more = more};
  while (!in.at_end()) read_flow(in, list.flows);
  return list;
}

Message read_body(NetReader& in, std::uint8_t version, std::uint8_t type, std::uint32_t xid) {
  switch (type) {
    case kHello: return read_hello(in, version);
    case kError: return read_refusal(in, xid);
    case kEchoRequest: return EchoRequest{xid, in.rest()};
    case kFeaturesReply: return read_features(in);
    case kPacketIn: return read_packet_in(in);
    case kPortStatus: return read_port_status(in);
    case kMultipartReply: return read_multipart(in);
    case kBarrierReply: return BarrierReply{xid};
    default: return Irrelevant{};
  }
}

}  // namespace

std::string Refusal::text() const {
  constexpr std::array<std::string_view, 6> kTypes{"HELLO_FAILED",    "BAD_REQUEST", "BAD_ACTION",
                                                   "BAD_INSTRUCTION", "BAD_MATCH",   "FLOW_MOD_FAILED"};
  return type < kTypes.size() ? fmt::format("{}, code {}", kTypes[type], code)
                              : fmt::format("type {}, code {}", type, code);
}

Result<std::optional<Message>> read_message(std::string_view& input) {
  if (input.size() < kHeaderBytes) return std::nullopt;
  NetReader header(input);
  const std::uint8_t version = header.u8(), type = header.u8();
  const std::size_t length = header.u16();
  if (version != kVersion && type != kHello)
    return fail("it sent a message of version {}, not OpenFlow 1.3", version);
  if (type > kLastMessageType) return fail("it sent a message of the unknown type {}", type);
  if (length < kHeaderBytes) return fail("it sent a message shorter than its own header");
  if (input.size() < length) return std::nullopt;
  NetReader body(input.substr(kHeaderBytes, length - kHeaderBytes));
  input.remove_prefix(length);
  Message message = read_body(body, version, type, header.u32());
  if (!body.ok()) return fail("it sent a malformed message of type {}", type);
  return message;
}

}  // namespace weir::fabric::openflow
