#pragma once

#include <map>
#include <optional>

#include "broker/local.h"

// Messages between two nodes. A parcel is a batch of them, and travels as one piece or, if it is large,
// several.
namespace weir::mesh {

inline constexpr std::size_t kPieceBytes = 512 << 10;

// Points into a parcel.
struct Carried {
  broker::Message message;
  broker::Commit::Forwarded forwarded;
  broker::Sequence sequence = 0;  // In the sender's log, where it rises on each channel.
  broker::ChannelId channel = 0;
};

void add_to_parcel(std::string& parcel, const broker::Delivery& delivery);
std::optional<std::vector<Carried>> open_parcel(std::string_view parcel);

struct Piece {
  std::string_view sender;
  Timestamp run = 0;         // When the sender started.
  std::uint64_t number = 0;  // Of the parcel, rising through the run.
  std::uint64_t offset = 0;
  std::uint64_t total = 0;
  std::string_view bytes;

  static std::optional<Piece> read(std::string_view encoded);
  bool is_whole() const { return bytes.size() == total; }
};

std::vector<std::string> cut_parcel(std::string_view sender, Timestamp run, std::uint64_t number,
                                    std::string_view parcel);

// Puts parcels together from pieces, some of which may come twice, and late.
class Assembly {
 public:
  enum class Outcome : std::uint8_t { kIgnored, kBegun, kContinued, kComplete };

  // For a piece that is not whole. A complete parcel is moved into `parcel`.
  Outcome add(const Piece& piece, std::string& parcel);
  // What the sender left unfinished in earlier runs. Returns those runs.
  std::vector<Timestamp> drop_earlier_runs(const Piece& piece);

 private:
  struct Partial {
    std::uint64_t number = 0;
    std::string bytes;
  };
  std::map<std::pair<std::string, Timestamp>, Partial> partials_;
};

// Tells a message that a sender has sent again, after a time-out or a restart, from a new one.
class Seen {
 public:
  // Sequences alone would not do: they start again when the sender's data folder is replaced.
  bool is_new(const Carried& carried);

  std::string stored() const;
  static Seen from_stored(std::string_view bytes);

 private:
  struct Mark {
    broker::Sequence sequence = 0;
    Timestamp latest_arrival = kLongAgo;
  };
  std::map<broker::ChannelId, Mark> marks_;
};

}  // namespace weir::mesh
