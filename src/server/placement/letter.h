#pragma once

#include "placement/overlay.h"
#include "server/placement/directory.h"

namespace weir::server {

// What one node's placement sends another's.
struct Letter {
  enum class Kind : std::uint8_t {
    kPing,   // From a node that counts the receiver as a neighbour.
    kEcho,   // Only to time the round trip.
    kView,   // The answer lists the receiver's contacts.
    kProbe,  // Lists ends. The answer has the receiver's round trip to each, or 0.
    kAnswer,
  };
  Kind kind = Kind::kPing;
  std::uint64_t number = 0;  // An answer has its question's.
  placement::Peer sender;
  std::vector<placement::Contact> contacts;
};

std::string encode(const Letter& letter, const Directory& directory);
// Nothing if it is damaged, of another version, or from an unknown node. Unknown contacts are left out.
std::optional<Letter> decode_letter(std::string_view bytes, const Directory& directory);

}  // namespace weir::server
