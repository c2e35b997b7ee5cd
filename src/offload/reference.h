#pragma once

#include <functional>
#include <unordered_map>

#include "offload/plan.h"
#include "offload/wire.h"

namespace weir::offload {

// Is given each message, whose body lasts only for the call.
using Emit = std::function<void(const Message&)>;

struct Counters {
  std::uint64_t received = 0;
  std::uint64_t too_short = 0;
  std::uint64_t oversized = 0;  // Longer than the plan's size, and otherwise counted like any other.
  std::uint64_t dropped = 0;    // By the stream table or a filter.
  std::uint64_t passed = 0;
  std::uint64_t split = 0;     // Events, each once.
  std::uint64_t copies = 0;    // Of those, to instances.
  std::uint64_t absorbed = 0;  // Events that a detector took.
  std::uint64_t detected = 0;  // Summaries and releases.
  std::uint64_t untimely = 0;  // Late or Untimely.
  std::uint64_t table_full = 0;
  std::uint64_t left = 0;  // By the kernel to the socket: fragments, IP options, bad checksums.
  std::uint64_t lost = 0;  // The kernel could not hand them on.

  Counters& operator+=(const Counters& more);
  bool operator==(const Counters&) const = default;
};

// What a data path remembers, in a form that moves from one back end to another.
struct KeyState {
  std::uint64_t position = 0;  // Events so far.
  std::uint64_t state = 0;     // A pattern's.
  // A detector's slots of 8 words. Window w has slot w mod 8, with the words of its Summary; a pattern keeps
  // the datagram of position p in slot p mod 8.
  std::vector<std::int64_t> slots;
  bool operator==(const KeyState&) const = default;
};
inline constexpr std::size_t kSlotWords = 8;
using ActionState = std::unordered_map<std::int64_t, KeyState>;

struct ClockState {
  Timestamp highest = kLongAgo;
  Timestamp highest_arrival = 0;
  Timestamp reading = kLongAgo;

  Timestamp watermark(const Clock& clock, Timestamp now) const;
  bool operator==(const ClockState&) const = default;
};

// A plan, run in user space. The other back ends are tested against it.
class Reference {
 public:
  explicit Reference(Plan plan, std::size_t max_keys = kDefaultMaxStreams);

  // Actions that stay keep their state.
  void update(Plan plan);
  void process(std::string_view datagram, Timestamp arrival, const Emit& emit);
  // Lets a datagram that was handled elsewhere move the clock.
  void observe(std::string_view datagram, Timestamp arrival);
  // Emits the Tick that is waiting, if any. One also goes ahead of each Passed.
  void flush_tick(const Emit& emit);

  const Plan& plan() const { return plan_; }
  const Counters& counters() const { return counters_; }
  std::size_t keys() const { return keys_; }
  ClockState& clock() { return clock_; }
  const ActionState& state_of(std::uint32_t action) { return states_[action]; }
  ActionState take_state(std::uint32_t action);
  void put_state(std::uint32_t action, ActionState state);

 private:
  struct Timing;
  Timing read_clock(std::string_view datagram, Timestamp arrival);
  bool act(const Stream& stream, const Timing& timing, Message message, const Emit& emit);
  KeyState* state_for(Message message, const Emit& emit);
  void split(const Window& window, Message message, const Emit& emit);
  void aggregate(const Action& action, const Window& window, KeyState& key, Message message,
                 const Emit& emit);
  void match(const Pattern& pattern, std::uint16_t outcomes, KeyState& key, Message message,
             const Emit& emit);

  Plan plan_;
  std::size_t max_keys_;
  std::size_t keys_ = 0;
  std::unordered_map<std::uint32_t, ActionState> states_;
  ClockState clock_;
  Counters counters_;
  std::string tick_, body_;
  Timestamp tick_arrival_ = 0;
};

}  // namespace weir::offload
