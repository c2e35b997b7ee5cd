#include "fabric/wire/messages.h"

#include "fabric/settings.h"

namespace weir::fabric {
namespace {

constexpr std::uint8_t kOfferVersion = 1;

void write_prefixes(ByteWriter& out, const std::vector<Prefix>& prefixes) {
  out.varint(prefixes.size());
  for (const Prefix prefix : prefixes) {
    out.varint(prefix.length);
    for (int done = 0; done < prefix.length; done += 8)
      out.fixed(static_cast<std::uint8_t>(prefix.bits >> (56 - done)));
  }
}

std::vector<Prefix> read_prefixes(ByteReader& in) {
  std::vector<Prefix> prefixes(in.count());
  for (Prefix& prefix : prefixes) {
    const std::uint64_t length = in.varint();
    if (length > kMaxBits) in.fail();
    prefix.length = in.ok() ? static_cast<int>(length) : 0;
    for (int done = 0; done < prefix.length; done += 8)
      prefix.bits |= std::uint64_t{in.fixed<std::uint8_t>()} << (56 - done);
    prefix.bits &= Prefix::mask(prefix.length);
  }
  return prefixes;
}

std::size_t read_tree_count(ByteReader& in) {
  const std::uint64_t trees = in.varint();
  if (trees == 0 || trees > kMaxTrees) in.fail();
  return trees;
}

void write(ByteWriter& out, const Request& request) {
  out.text(request.node);
  out.fixed(request.ticket);
  out.varint(request.serial);
  out.fixed(request.advertises);
  write_prefixes(out, request.add);
  write_prefixes(out, request.remove);
  for (const std::uint64_t count :
       {request.traffic.sent, request.traffic.received, request.traffic.false_positives})
    out.varint(count);
}

Request read_request(ByteReader& in) {
  return {std::string(in.text()),
          in.fixed<std::uint64_t>(),
          in.varint(),
          in.fixed<bool>(),
          read_prefixes(in),
          read_prefixes(in),
          {in.varint(), in.varint(), in.varint()}};
}

void write(ByteWriter& out, const Standing& standing) {
  out.fixed(standing.to);
  out.varint(standing.serial);
  out.fixed(standing.accepted);
  out.fixed(standing.ticket);
  out.varint(standing.installed);
  out.fixed(standing.open);
  out.varint(standing.epoch);
  out.varint(standing.trees);
}

Standing read_standing(ByteReader& in) {
  return {in.fixed<StreamId>(), in.varint(),      in.fixed<bool>(), in.fixed<std::uint64_t>(),
          in.varint(),          in.fixed<bool>(), in.varint(),      read_tree_count(in)};
}

void write(ByteWriter& out, const Probe& probe) {
  out.fixed(probe.from.at);
  out.fixed(probe.from.port);
  out.varint(probe.round);
}

void write(ByteWriter& out, const Beacon& beacon) {
  out.varint(beacon.epoch);
  out.varint(beacon.tree);
  out.varint(beacon.trees);
}

Beacon read_beacon(ByteReader& in) {
  const Beacon beacon{in.varint(), in.varint(), read_tree_count(in)};
  if (beacon.tree >= beacon.trees) in.fail();
  return beacon;
}

void write(ByteWriter& out, const Event& event) {
  out.varint(event.recipients.size());
  for (const StreamId recipient : event.recipients) out.fixed(recipient);
  broker::write_message(out, event.message);
}

Event read_event(ByteReader& in) {
  Event event{std::vector<StreamId>(in.count())};
  for (StreamId& recipient : event.recipients) recipient = in.fixed<StreamId>();
  event.message = broker::read_message(in);
  if (event.message.qos != 0 || event.message.retain) in.fail();
  return event;
}

}  // namespace

std::string write_packet(const Packet& packet) {
  std::string body;
  ByteWriter out(body);
  out.varint(packet.index());
  std::visit([&](const auto& each) { write(out, each); }, packet);
  return body;
}

std::optional<Packet> read_packet(std::string_view body) {
  ByteReader in(body);
  std::optional<Packet> packet;
  switch (in.varint()) {
    case 0: packet = read_request(in); break;
    case 1: packet = read_standing(in); break;
    case 2: packet = Probe{{in.fixed<SwitchId>(), in.fixed<Port>()}, in.varint()}; break;
    case 3: packet = read_beacon(in); break;
    case 4: packet = read_event(in); break;
    default: break;
  }
  if (!in.ok() || !in.at_end()) packet.reset();
  return packet;
}

std::string write_offer(const Offer& offer) {
  std::string bytes;
  ByteWriter out(bytes);
  out.fixed(kOfferVersion);
  out.fixed(offer.stream);
  out.fixed(offer.fingerprint);
  out.varint(offer.epoch);
  out.varint(offer.hears.size());
  for (const StreamId stream : offer.hears) out.fixed(stream);
  write_prefixes(out, offer.prefixes);
  return bytes;
}

std::optional<Offer> read_offer(std::string_view bytes) {
  ByteReader in(bytes);
  if (in.fixed<std::uint8_t>() != kOfferVersion) return std::nullopt;
  Offer offer{in.fixed<StreamId>(), in.fixed<std::uint64_t>(), in.varint()};
  for (std::size_t left = in.count(); left > 0; --left) offer.hears.insert(in.fixed<StreamId>());
  offer.prefixes = read_prefixes(in);
  if (!in.ok() || !std::ranges::is_sorted(offer.prefixes)) return std::nullopt;
  return offer;
}

}  // namespace weir::fabric
