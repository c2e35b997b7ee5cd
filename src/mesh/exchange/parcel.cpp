#include "mesh/exchange/parcel.h"

#include <algorithm>

#include "mesh/stream_log.h"

namespace weir::mesh {
namespace {

constexpr std::uint8_t kVersion = 1;
constexpr std::uint64_t kMaxParcelBytes = 512 << 20;

}  // namespace

void add_to_parcel(std::string& parcel, const broker::Delivery& delivery) {
  ByteWriter out(parcel);
  write_message(out, *delivery.message);
  out.fixed(delivery.catches_up);
  out.text(delivery.shares);
  out.varint(delivery.sequence);
  out.fixed(delivery.channel);
}

std::optional<std::vector<Carried>> open_parcel(std::string_view parcel) {
  std::vector<Carried> all;
  ByteReader in(parcel);
  while (!in.at_end())
    all.push_back({broker::read_message(in),
                   {in.fixed<bool>(), in.text()},
                   in.varint(),
                   in.fixed<broker::ChannelId>()});
  return in.ok() ? std::optional(std::move(all)) : std::nullopt;
}

std::optional<Piece> Piece::read(std::string_view encoded) {
  ByteReader in(encoded);
  if (in.fixed<std::uint8_t>() != kVersion) return std::nullopt;
  const Piece piece{in.text(), in.fixed<Timestamp>(), in.varint(), in.varint(), in.varint(), in.text()};
  const bool fits = piece.total <= kMaxParcelBytes && piece.offset <= piece.total &&
                    piece.bytes.size() <= piece.total - piece.offset;
  return in.ok() && fits && is_name(piece.sender) ? std::optional(piece) : std::nullopt;
}

std::vector<std::string> cut_parcel(std::string_view sender, Timestamp run, std::uint64_t number,
                                    std::string_view parcel) {
  std::vector<std::string> pieces;
  for (std::size_t offset = 0; offset < parcel.size(); offset += kPieceBytes) {
    ByteWriter out(pieces.emplace_back());
    out.fixed(kVersion);
    out.text(sender);
    out.fixed(run);
    for (const std::uint64_t field : {number, std::uint64_t{offset}, std::uint64_t{parcel.size()}})
      out.varint(field);
    out.text(parcel.substr(offset, kPieceBytes));
  }
  return pieces;
}

Assembly::Outcome Assembly::add(const Piece& piece, std::string& parcel) {
  Partial& partial = partials_[{std::string(piece.sender), piece.run}];
  const bool begins = piece.offset == 0 && piece.number > partial.number;
  if (begins) {
    partial = {piece.number, {}};
  } else if (piece.number != partial.number || piece.offset == 0 || piece.offset != partial.bytes.size()) {
    return Outcome::kIgnored;
  }
  partial.bytes += piece.bytes;
  if (partial.bytes.size() < piece.total) return begins ? Outcome::kBegun : Outcome::kContinued;
  parcel = std::exchange(partial.bytes, {});
  return Outcome::kComplete;
}

std::vector<Timestamp> Assembly::drop_earlier_runs(const Piece& piece) {
  std::vector<Timestamp> runs;
  std::erase_if(partials_, [&](const auto& partial) {
    const auto& [sender, run] = partial.first;
    if (sender != piece.sender || run >= piece.run) return false;
    runs.push_back(run);
    return true;
  });
  return runs;
}

bool Seen::is_new(const Carried& carried) {
  Mark& mark = marks_[carried.channel];
  if (carried.sequence <= mark.sequence && carried.message.arrival <= mark.latest_arrival) return false;
  mark = {carried.sequence, std::max(mark.latest_arrival, carried.message.arrival)};
  return true;
}

std::string Seen::stored() const {
  std::string bytes;
  ByteWriter out(bytes);
  out.fixed(kVersion);
  for (const auto& [channel, mark] : marks_) {
    out.fixed(channel);
    out.varint(mark.sequence);
    out.fixed(mark.latest_arrival);
  }
  return bytes;
}

Seen Seen::from_stored(std::string_view bytes) {
  Seen seen;
  ByteReader in(bytes);
  if (in.fixed<std::uint8_t>() != kVersion) return seen;
  while (!in.at_end()) {
    Mark& mark = seen.marks_[in.fixed<broker::ChannelId>()];
    mark = {in.varint(), in.fixed<Timestamp>()};
  }
  return seen;
}

}  // namespace weir::mesh
