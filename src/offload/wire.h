#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

// What a data path emits. On the network a message is one UDP datagram: its body, so that an event's fields
// stay where they were, and then this trailer, big-endian.
//
//   action u32 | key u64 | position u64 | arrival u64 | instance u8 | kind u8 | 'W' | version u8
namespace weir::offload {

inline constexpr std::size_t kTrailerBytes = 32;
inline constexpr std::uint8_t kWireMagic = 'W';
inline constexpr std::uint8_t kWireVersion = 1;

struct Message {
  enum class Kind : std::uint8_t {
    // From a data path. The body is the datagram, unless said otherwise.
    Passed = 1,  // By a Pass stage. A switch forwards it bare, with no trailer.
    Short,       // Than the plan's size; action 0. A switch forwards it bare too.
    Event,       // For `instance`, with its `position`.
    Summary,     // Of window `position`. The body is i64s: its first arrival, then each aggregate.
    Match,       // The body is the released datagrams, oldest first.
    Late,        // For a Split by time. `position` is the watermark.
    Untimely,    // For a Split by time: the time is too far ahead, or before 1970.
    Overflow,    // Its key found no room in the table.
    Tick,        // Not Passed, but it matters to the source's clock; action 0.

    // Between a server and its instances.
    Define = 32,
    Watermark,
    Forget,
    Row,
    Progress
  };
  Kind kind = Kind::Passed;
  std::uint8_t instance = 0;
  std::uint32_t action = 0;
  std::int64_t key = 0;  // As Field::read gives it; 0 for Passed, Short and Tick.
  std::uint64_t position = 0;
  Timestamp arrival = 0;  // Microseconds since the epoch; 0 from a switch, which has no such clock.
  std::string_view body;
};

void append_message(const Message& message, std::string& out);
// Empty unless it ends in a trailer of this version. The body points into `datagram`.
std::optional<Message> parse_message(std::string_view datagram);

void append_word(std::int64_t word, std::string& out);
// The body's i64 of that index, which must be there.
std::int64_t word_at(std::string_view body, std::size_t index);

}  // namespace weir::offload
