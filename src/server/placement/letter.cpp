#include "server/placement/letter.h"

#include "base/bytes.h"

namespace weir::server {
namespace {

using placement::Peer;

constexpr std::uint8_t kVersion = 1;
constexpr float kFarthest = 1e7;

void write_peer(ByteWriter& out, const Peer& peer, const Directory& directory) {
  out.text(directory.name(peer.id));
  for (const float part : peer.position) out.fixed(part);
  for (const float part : {peer.height, peer.error, peer.load}) out.fixed(part);
}

// One NaN would spread to every node's coordinates.
float read_within(ByteReader& in, float least, float most) {
  const auto number = in.fixed<float>();
  if (!(number >= least && number <= most)) in.fail();
  return number;
}

std::optional<Peer> read_peer(ByteReader& in, const Directory& directory) {
  const std::optional<placement::NodeId> id = directory.find(in.text());
  Peer peer{id.value_or(0)};
  for (float& part : peer.position) part = read_within(in, -kFarthest, kFarthest);
  peer.height = read_within(in, 0, kFarthest);
  peer.error = read_within(in, 0, 1);
  peer.load = read_within(in, 0, 1);
  return id ? std::optional(peer) : std::nullopt;
}

}  // namespace

std::string encode(const Letter& letter, const Directory& directory) {
  std::string bytes;
  ByteWriter out(bytes);
  out.fixed(kVersion);
  out.fixed(letter.kind);
  out.varint(letter.number);
  write_peer(out, letter.sender, directory);
  out.varint(letter.contacts.size());
  for (const placement::Contact& contact : letter.contacts) {
    write_peer(out, contact.peer, directory);
    out.fixed(contact.round_trip);
  }
  return bytes;
}

std::optional<Letter> decode_letter(std::string_view bytes, const Directory& directory) {
  ByteReader in(bytes);
  if (in.fixed<std::uint8_t>() != kVersion) return std::nullopt;
  Letter letter{in.fixed<Letter::Kind>(), in.varint()};
  const std::optional<Peer> sender = read_peer(in, directory);
  for (std::size_t left = in.count(); left > 0 && in.ok(); --left) {
    const std::optional<Peer> peer = read_peer(in, directory);
    const float round_trip = read_within(in, 0, kFarthest);
    if (peer) letter.contacts.push_back({*peer, round_trip});
  }
  if (!in.ok() || !sender || letter.kind > Letter::Kind::kAnswer) return std::nullopt;
  letter.sender = *sender;
  return letter;
}

}  // namespace weir::server
