#include "base/check.h"
#include "fabric/wire/network_order.h"
#include "fabric/wire/openflow.h"
#include "fabric/wire/openflow_numbers.h"

namespace weir::fabric::openflow {
namespace {

constexpr std::uint32_t kAny = 0xffff'ffff;  // Any port, any group, and no buffer.
constexpr std::uint16_t kWholePacket = 0xffff;
constexpr std::uint8_t kAdd = 0, kDeleteStrict = 4;

void write_match(NetWriter& out, const Match& match) {
  const std::size_t start = out.size();
  out.u16(kMatchOxm).u16(0).u32(kEthType).u16(kEtherTypeIp6).u32(kIpProto).u8(kProtocolUdp);
  out.u32(kUdpDst).u16(match.udp_port);
  if (match.length == 128)
    out.u32(kIp6Dst).bytes(match.address);
  else
    out.u32(kIp6DstMasked).bytes(match.address).bytes(mask_of(match.length));
  out.set_u16(start + 2, out.size() - start);
  out.zeros(padding_after(out.size() - start));
}

void write_output(NetWriter& out, Port port) {
  out.u16(kActionOutput).u16(16).u32(port).u16(kWholePacket).zeros(6);
}

void begin_flow_mod(NetWriter& out, std::uint8_t command, std::uint16_t priority) {
  // The cookie's mask keeps a delete away from others' flows.
  out.u64(kCookie).u64(command == kAdd ? 0 : ~std::uint64_t{0}).u8(0).u8(command).u16(0).u16(0).u16(priority);
  out.u32(kAny).u32(kAny).u32(kAny).u16(0).zeros(2);
}

}  // namespace

template <typename Body>
void Writer::message(std::uint8_t type, Body body) {
  NetWriter out(out_);
  const std::size_t start = out.size();
  out.u8(kVersion).u8(type).u16(0).u32(++xid_);
  body(out);
  WEIR_CHECK(out.size() - start <= 0xffff);
  out.set_u16(start + 2, out.size() - start);
}

void Writer::hello() {
  message(kHello, [](NetWriter& out) { out.u16(kVersionBitmap).u16(8).u32(1U << kVersion); });
}

void Writer::refuse_version() {
  message(kError,
          [](NetWriter& out) { out.u16(0).u16(0).bytes(std::string_view("OpenFlow 1.3 is needed")); });
}

void Writer::echo_request() {
  message(kEchoRequest, [](NetWriter&) {});
}

void Writer::echo_reply(const EchoRequest& request) {
  NetWriter(out_)
      .u8(kVersion)
      .u8(kEchoReply)
      .u16(kHeaderBytes + request.data.size())
      .u32(request.xid)
      .bytes(request.data);
}

void Writer::ask_features() {
  message(kFeaturesRequest, [](NetWriter&) {});
}

void Writer::ask_ports() {
  message(kMultipartRequest, [](NetWriter& out) { out.u16(kMultipartPorts).u16(0).zeros(4); });
}

void Writer::ask_about_flows(std::uint16_t kind) {
  message(kMultipartRequest, [&](NetWriter& out) {
    out.u16(kind).u16(0).zeros(4);
    out.u8(0).zeros(3).u32(kAny).u32(kAny).zeros(4).u64(kCookie).u64(~std::uint64_t{0});
    out.u16(kMatchOxm).u16(4).zeros(4);
  });
}

void Writer::ask_flows() { ask_about_flows(kMultipartFlows); }

std::uint32_t Writer::ask_flow_count() {
  ask_about_flows(kMultipartAggregate);
  return xid_;
}

void Writer::put_flow(const Match& match, const Exits& exits) {
  message(kFlowMod, [&](NetWriter& out) {
    begin_flow_mod(out, kAdd, match.priority);
    write_match(out, match);
    if (exits.empty()) return;
    const std::size_t start = out.size();
    out.u16(kApplyActions).u16(0).zeros(4);
    for (const Exit& exit : exits) {
      if (exit.host) {
        out.u16(kActionSetField).u16(16).u32(kEthDst).bytes(exit.host->mac).zeros(2);
        out.u16(kActionSetField).u16(24).u32(kIp6Dst).bytes(exit.host->ip);
      }
      write_output(out, exit.port);
    }
    out.set_u16(start + 2, out.size() - start);
  });
}

void Writer::delete_flow(const Match& match) {
  message(kFlowMod, [&](NetWriter& out) {
    begin_flow_mod(out, kDeleteStrict, match.priority);
    write_match(out, match);
  });
}

void Writer::delete_flow(const FoundFlow& flow) {
  message(kFlowMod, [&](NetWriter& out) {
    begin_flow_mod(out, kDeleteStrict, flow.priority);
    out.bytes(flow.raw_match);
  });
}

void Writer::packet_out(Port port, std::string_view frame) {
  message(kPacketOut, [&](NetWriter& out) {
    out.u32(kAny).u32(kControllerPort).u16(16).zeros(6);
    write_output(out, port);
    out.bytes(frame);
  });
}

std::uint32_t Writer::barrier() {
  message(kBarrierRequest, [](NetWriter&) {});
  return xid_;
}

}  // namespace weir::fabric::openflow
