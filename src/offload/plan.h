#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"

// The match-action plan: what is done to the datagrams for one address, as plain data that every back end
// reads.
//
//   datagram -> size check -> clock -> stream table -> the action's filter -> the action's stage
namespace weir::offload {

inline constexpr std::size_t kMaxDatagramBytes = 512;
inline constexpr std::size_t kMaxComparisons = 16;  // In one action.
inline constexpr std::size_t kMaxTerms = 16;        // In one condition.
inline constexpr std::size_t kMaxInstances = 64;
inline constexpr std::size_t kMaxAggregates = 6;
inline constexpr std::size_t kMaxOpenWindows = 8;  // For one key of an Aggregate stage.
inline constexpr std::size_t kMaxPredicates = 6;
inline constexpr std::size_t kMaxStates = 256;
inline constexpr std::size_t kMaxHeldRows = 8;
inline constexpr std::size_t kMaxHeldBytes = 64;  // The longest datagram that a pattern can hold back.
inline constexpr std::size_t kMaxActions = 4096;
inline constexpr std::size_t kDefaultMaxStreams = 524'288;

// An integer at a fixed place in the datagram.
struct Field {
  std::uint16_t offset = 0;
  std::uint8_t bytes = 1;  // 1 to 8.
  bool is_signed = false;
  bool big_endian = true;

  // Extended to 64 bits by its sign. An unsigned value of 2^63 or more is NULL to SQL, and reads as -1.
  std::int64_t read(std::string_view datagram) const;
  void write(std::int64_t value, std::string& datagram) const;
  std::int64_t lowest() const;
  std::int64_t highest() const;
  bool operator==(const Field&) const = default;
};

// low <= field <= high. Both bounds lie between the field's lowest() and highest().
struct Comparison {
  Field field;
  std::int64_t low = 0;
  std::int64_t high = 0;
  bool operator==(const Comparison&) const = default;
};

// Holds if all the comparisons of some term do; so with no term, never. Bit i is the action's comparison i.
struct Condition {
  std::vector<std::uint16_t> terms;

  static Condition always() { return {{0}}; }
  bool holds(std::uint16_t outcomes) const;
  bool operator==(const Condition&) const = default;
};

// Window w holds the positions from w * shift up to, but not including, w * shift + size. A position is the
// number of earlier events with the same key, or else the event's time in microseconds since the epoch.
struct Window {
  enum class Kind : std::uint8_t { Count, Time };
  Kind kind = Kind::Count;
  std::uint64_t size = 1;
  std::uint64_t shift = 1;
  std::uint32_t instances = 1;  // Window w belongs to instance w mod this.

  // The windows that hold a position. In a gap between windows, first is past last.
  std::uint64_t first_holding(std::uint64_t position) const {
    return position < size ? 0 : (position - size) / shift + 1;
  }
  std::uint64_t last_holding(std::uint64_t position) const { return position / shift; }
  bool operator==(const Window&) const = default;
};

// Min and Max pass over NULL, unless there is nothing else. Sum is for fields of up to 4 bytes.
struct Aggregate {
  enum class Kind : std::uint8_t { Sum, Min, Max, First, Last };
  Kind kind = Kind::Sum;
  Field field;
  bool operator==(const Aggregate&) const = default;
};

// A key starts in state 0. An event's symbol has bit i set if predicate i holds.
struct Pattern {
  struct Transition {
    std::uint8_t next = 0;
    // How many of the key's latest events are sent on, this one included. More than 1 only if datagrams have
    // at most kMaxHeldBytes, and never more than the key has had.
    std::uint8_t release = 0;
    bool operator==(const Transition&) const = default;
  };
  std::vector<Condition> predicates;
  std::vector<Transition> transitions;  // At (state << predicates.size()) + symbol.

  std::size_t states() const { return transitions.size() >> predicates.size(); }
  bool operator==(const Pattern&) const = default;
};

// What one rule wants done. Its state is kept by key, and lasts as long as its id is in the plan.
struct Action {
  enum class Stage : std::uint8_t {
    Pass,       // The filter alone.
    Split,      // A copy to each instance that has a window which holds the event.
    Aggregate,  // A summary of each full count window.
    Pattern
  };
  Stage stage = Stage::Pass;
  std::vector<Comparison> comparisons;
  Condition filter = Condition::always();
  std::optional<Field> key;  // Without one, every event has key 0.
  std::vector<Aggregate> aggregates;
  Pattern pattern;
  // For Split by time: the position is the arrival time, and the plan's clock plays no part.
  bool by_arrival = false;
  bool operator==(const Action&) const = default;
};

struct Stream {
  std::uint32_t action = 0;
  Window window;  // For Split and Aggregate.
  bool operator==(const Stream&) const = default;
};

// The source's clock, which every datagram moves, even one that is then dropped. See docs/time.md.
struct Clock {
  Field field;
  std::int64_t unit_ns = 1000;  // Of the field; 0 to go by magnitude.
  Micros lateness = 0;
  Micros ahead = kHour;
  bool advances_when_idle = true;
  bool operator==(const Clock&) const = default;
};

struct Plan {
  std::string host;  // As the rule spells it; 0.0.0.0 is every address of the machine.
  std::uint16_t port = 0;
  std::uint16_t datagram_bytes = 0;  // A shorter one goes up untouched; a longer one is cut to this.
  std::optional<Clock> clock;

  std::optional<Field> selector;  // Holds the stream's id.
  std::map<std::int64_t, Stream> streams;
  std::optional<Stream> other_streams;  // For any other id, or with no selector. If empty, those are dropped.
  std::map<std::uint32_t, Action> actions;  // No id is 0.

  bool operator==(const Plan&) const = default;
};

// Whether it keeps within the limits above and refers only to what exists. Back ends may assume so.
Result<void> validate(const Plan& plan);

}  // namespace weir::offload
