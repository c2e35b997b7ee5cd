// OpenFlow from switches, and the sealed datagrams that nodes and the controller exchange through them.
#include "fabric/control/controller.h"
#include "fabric/node/node.h"
#include "fabric/wire/openflow_numbers.h"
#include "fuzz/fuzz.h"

namespace weir::fuzz {
namespace {

namespace openflow = fabric::openflow;
using fabric::NetReader;
using fabric::NetWriter;

constexpr fabric::StreamId kPeerStream = 5, kNodeStream = 6;
constexpr unsigned kSwitches = 2, kPorts = 4;

fabric::Settings fabric_settings() {
  return {.topics = {"#"}, .attributes = {{"a", 0, 100}}, .flow_budget = fabric::kMinFlowBudget, .trees = 2};
}

std::string openflow_message(unsigned type, std::string_view body, std::uint32_t xid = 0) {
  std::string bytes;
  body = body.substr(0, 60'000);
  NetWriter(bytes)
      .u8(openflow::kVersion)
      .u8(type)
      .u16(openflow::kHeaderBytes + body.size())
      .u32(xid)
      .bytes(body);
  return bytes;
}

// The body of the reply in which a switch lists the flow that this FLOW_MOD put there.
std::string flow_listing(std::string_view flow_mod) {
  constexpr std::size_t kPriorityAt = 30, kMatchAt = 48;
  std::string body;
  NetWriter out(body);
  out.u16(openflow::kMultipartFlows)
      .zeros(6)
      .u16(flow_mod.size())
      .zeros(10)
      .bytes(flow_mod.substr(kPriorityAt, 2));
  out.zeros(10).u64(openflow::kCookie).zeros(16).bytes(flow_mod.substr(kMatchAt));
  return body;
}

std::string flow_listing(const openflow::Match& match, const openflow::Exits& exits) {
  openflow::Writer writer;
  writer.put_flow(match, exits);
  return flow_listing(writer.take());
}

std::vector<openflow::FoundFlow> flows_in(std::string_view message) {
  const auto read = openflow::read_message(message);
  const auto* list = read && *read ? std::get_if<openflow::FlowList>(&**read) : nullptr;
  return list != nullptr ? list->flows : std::vector<openflow::FoundFlow>{};
}

// A flow that the controller takes for its own is one that it could write again.
void check_flows(std::string_view message) {
  for (const openflow::FoundFlow& flow : flows_in(message)) {
    if (!flow.match) continue;
    const std::string listing =
        openflow_message(openflow::kMultipartReply, flow_listing(*flow.match, flow.exits));
    const std::vector<openflow::FoundFlow> again = flows_in(listing);
    WEIR_CHECK(again.size() == 1 && again[0].match == flow.match && again[0].exits == flow.exits);
  }
}

// A controller and a node. The switches are cabled together at their first ports, and answer barriers.
class Fabric {
 public:
  enum Step : unsigned { kMessage, kBytes, kDatagram, kOffer, kWait, kReconnect, kSteps };

  Fabric() {
    for (unsigned at = 0; at < kSwitches; ++at) controller_.connect(at);
  }

  static std::string step(Step step, unsigned at, std::string_view rest) {
    return tagged(step * kSwitches + at, rest);
  }

  void play(std::string_view part) {
    const unsigned choice = take_byte(part), at = choice % kSwitches;
    switch (choice / kSwitches % kSteps) {
      case kMessage: {
        const unsigned type = take_byte(part);
        const std::string message = openflow_message(type, part);
        check_flows(message);
        controller_.receive(at, message, now_);
        break;
      }
      case kBytes: controller_.receive(at, part, now_); break;
      case kDatagram: send_datagram(at, part); break;
      case kOffer: node_.set_offers({{"peer", std::string(part)}}); break;
      case kWait: now_ += take_byte(part) * 50 * kMillisecond; break;
      default: controller_.disconnect(at, now_); controller_.connect(at);
    }
    node_.advance(now_);
    for (int round = 0; round < 3; ++round) {
      controller_.advance(now_);
      for (unsigned each = 0; each < kSwitches; ++each) answer(each);
    }
  }

  std::string status() { return controller_.status(); }

  bool has_admitted_a_node = false;

 private:
  // It is sealed here, and a request is given the ticket that the controller last sent to its port.
  void send_datagram(unsigned at, std::string_view body) {
    const fabric::Port port = 1 + take_byte(body) % kPorts;
    std::string plain(body);
    if (std::optional<fabric::Packet> packet = fabric::read_packet(body)) {
      if (auto* request = std::get_if<fabric::Request>(&*packet)) request->ticket ^= tickets_[{at, port}];
      plain = fabric::write_packet(*packet);
      check_same("datagrams", fabric::write_packet(fabric::read_packet(plain).value()), plain);
    }
    const std::string sealed = seal_.close(plain);
    node_.receive(sealed, now_);
    packet_in(at, port,
              fabric::write_frame({{{2, 0, 0, 0, 0, 1}, {0xfd, 1}},
                                   fabric::multicast_station(fabric::kControllerAddress),
                                   settings_.port,
                                   sealed}));
  }

  void packet_in(unsigned at, fabric::Port port, std::string_view frame) {
    std::string body;
    NetWriter(body)
        .zeros(16)
        .u16(openflow::kMatchOxm)
        .u16(12)
        .u32(openflow::kInPort)
        .u32(port)
        .zeros(6)
        .bytes(frame);
    controller_.receive(at, openflow_message(openflow::kPacketIn, body), now_);
  }

  void packet_out(unsigned at, std::string_view message) {
    NetReader in(message.substr(16));
    const std::uint16_t action_bytes = in.u16();
    in.take(10);
    const fabric::Port port = in.u32();
    const std::string_view frame = message.substr(24 + action_bytes);
    if (port == 1) return packet_in(kSwitches - 1 - at, port, frame);
    const fabric::Opened opened = seal_.open(fabric::read_frame(frame).value().payload).value();
    const fabric::Packet packet = fabric::read_packet(opened.body).value();
    if (const auto* standing = std::get_if<fabric::Standing>(&packet)) {
      tickets_[{at, port}] = standing->ticket;
      has_admitted_a_node |= standing->accepted;
    }
  }

  void answer(unsigned at) {
    constexpr std::size_t kCommandAt = 25;
    const std::string output = controller_.take_output(at);
    for (std::string_view rest = output; !rest.empty();) {
      NetReader header(rest);
      const unsigned version = header.u8(), type = header.u8(), length = header.u16(), xid = header.u32();
      WEIR_CHECK(version == openflow::kVersion && length >= openflow::kHeaderBytes && length <= rest.size());
      const std::string_view message = rest.substr(0, length);
      rest.remove_prefix(length);
      if (type == openflow::kBarrierRequest)
        controller_.receive(at, openflow_message(openflow::kBarrierReply, "", xid), now_);
      if (type == openflow::kPacketOut) packet_out(at, message);
      if (type == openflow::kFlowMod && message[kCommandAt] == 0)
        WEIR_CHECK(flows_in(openflow_message(openflow::kMultipartReply, flow_listing(message))).at(0).match);
    }
  }

  const fabric::Settings settings_ = fabric_settings();
  const std::string key_ = std::string(32, 'k');
  Instant now_ = kHour;
  fabric::Controller controller_{settings_, key_, 1};
  fabric::Seal seal_{key_, kPeerStream};
  fabric::Node node_{settings_,   fabric::Schema::load(settings_).value(),
                     key_,        "node",
                     kNodeStream, [](const fabric::Ip6&, std::string_view) { return true; }};
  std::map<std::pair<unsigned, fabric::Port>, std::uint64_t> tickets_;
};

bool run_openflow(std::string_view input) {
  Fabric fabric;
  Parts parts(input);
  for (const std::string_view part : parts.rest()) fabric.play(part);
  check_json(fabric.status());
  return fabric.has_admitted_a_node;
}

Texts openflow_corpus() {
  const auto message = [](unsigned at, unsigned type, std::string_view body) {
    return Fabric::step(Fabric::kMessage, at, tagged(type, body));
  };
  const auto datagram = [](unsigned at, const fabric::Packet& packet) {
    return Fabric::step(Fabric::kDatagram, at, tagged(1, fabric::write_packet(packet)));
  };
  const auto wait = [](unsigned steps) { return Fabric::step(Fabric::kWait, 0, tagged(steps)); };
  const fabric::FlowLayout layout{fabric_settings().port};
  std::string hello, ports, port_down, table_full;
  NetWriter(hello).u16(openflow::kVersionBitmap).u16(8).u32(1 << openflow::kVersion);
  NetWriter(ports).u16(openflow::kMultipartPorts).zeros(6).u32(1).zeros(60).u32(2).zeros(60);
  NetWriter(port_down).u8(1).zeros(7).u32(1).zeros(60);
  NetWriter(table_full).u16(5).u16(1);
  std::vector<fabric::Prefix> prefixes;
  for (std::uint64_t i = 0; i < 24; ++i) prefixes.push_back({i * 5 << 57, 7});

  Texts start;
  for (unsigned at = 0; at < kSwitches; ++at) {
    std::string features;
    NetWriter(features).u64(at + 1).zeros(16);
    const fabric::Request request{fmt::format("n{}", at), 0, 1, true, prefixes};
    start.insert(start.end(),
                 {message(at, openflow::kHello, hello), message(at, openflow::kFeaturesReply, features),
                  message(at, openflow::kMultipartReply, ports),
                  message(at, openflow::kMultipartReply,
                          flow_listing(layout.beacons(at), {{std::nullopt, 1}, {fabric::Station{}, 2}})),
                  datagram(at, request), datagram(at, request), wait(3)});
  }
  const fabric::Offer offer{
      kPeerStream, fabric::Schema::load(fabric_settings())->fingerprint(), 1, {kNodeStream}, prefixes};
  const std::string listing =
      message(0, openflow::kMultipartReply, flow_listing(layout.events(prefixes[3]), {{{}, 1}}));
  Texts corpus;
  for (const Texts& ending : std::vector<Texts>{
           {datagram(0, fabric::Request{"n0", 0, 2, true, {{0, 2}}, {prefixes[9]}}), wait(30)},
           {message(1, openflow::kPortStatus, port_down), wait(3)},
           {message(0, openflow::kError, table_full), listing, wait(3)},
           {Fabric::step(Fabric::kReconnect, 0, ""), start[0], start[1], start[2], listing, wait(210)},
           {Fabric::step(Fabric::kBytes, 0, openflow_message(openflow::kEchoRequest, "echo"))},
           {Fabric::step(Fabric::kOffer, 0, fabric::write_offer(offer)), datagram(0, fabric::Beacon{1, 0, 2}),
            datagram(0, fabric::Standing{kNodeStream, 1, true, 0, 1, true, 1, 2}),
            datagram(0, fabric::Probe{{1, 1}}),
            datagram(0, fabric::Event{{kNodeStream}, {"t", R"({"a":1})"}})}})
    corpus.push_back(join({join(start), join(ending)}));
  return corpus;
}

}  // namespace

std::vector<Target> fabric_targets() { return {{"openflow", run_openflow, openflow_corpus}}; }

}  // namespace weir::fuzz
