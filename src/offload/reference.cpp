#include "offload/reference.h"

#include <algorithm>
#include <cstring>

namespace weir::offload {
namespace {

using Kind = Message::Kind;

// In microseconds. Empty for what only the SQL engine can read or refuse: a time before 1970 or far beyond
// any date, or digits that may spell a date.
std::optional<Timestamp> to_time(std::int64_t count, std::int64_t unit_ns) {
  constexpr std::int64_t kFarBeyond = 200'000'000'000 * kSecond;
  if (count < 0) return std::nullopt;
  if (unit_ns == 0) {
    if (count >= 19'000'000'000'000 && count < 22'000'000'000'000) return std::nullopt;
    unit_ns = count < 100'000'000'000           ? 1'000'000'000
              : count < 100'000'000'000'000     ? 1'000'000
              : count < 100'000'000'000'000'000 ? 1000
                                                : 1;
  }
  if (unit_ns < 1000) return count / 1000;
  if (count >= kFarBeyond / (unit_ns / 1000)) return std::nullopt;
  return count * (unit_ns / 1000);
}

std::uint16_t compare(const Action& action, std::string_view datagram) {
  unsigned outcomes = 0;
  for (std::size_t i = 0; i < action.comparisons.size(); ++i) {
    const Comparison& comparison = action.comparisons[i];
    const std::int64_t value = comparison.field.read(datagram);
    outcomes |= (value >= comparison.low && value <= comparison.high ? 1U : 0U) << i;
  }
  return static_cast<std::uint16_t>(outcomes);
}

std::int64_t fold(const Aggregate& aggregate, std::int64_t so_far, std::int64_t value) {
  const auto bits = [](std::int64_t number) { return static_cast<std::uint64_t>(number); };
  switch (aggregate.kind) {
    case Aggregate::Kind::Sum: return static_cast<std::int64_t>(bits(so_far) + bits(value));
    case Aggregate::Kind::Min:
      return (aggregate.field.is_signed ? value < so_far : bits(value) < bits(so_far)) ? value : so_far;
    case Aggregate::Kind::Max: return std::max(so_far, value);
    case Aggregate::Kind::First: return so_far;
    case Aggregate::Kind::Last: break;
  }
  return value;
}

std::int64_t* slot_of(KeyState& key, std::uint64_t number) {
  key.slots.resize(kMaxOpenWindows * kSlotWords);
  return &key.slots[number % kMaxOpenWindows * kSlotWords];
}

}  // namespace

Counters& Counters::operator+=(const Counters& more) {
  for (const auto member :
       {&Counters::received, &Counters::too_short, &Counters::oversized, &Counters::dropped,
        &Counters::passed, &Counters::split, &Counters::copies, &Counters::absorbed, &Counters::detected,
        &Counters::untimely, &Counters::table_full, &Counters::left, &Counters::lost})
    this->*member += more.*member;
  return *this;
}

Timestamp ClockState::watermark(const Clock& clock, Timestamp now) const {
  if (highest == kLongAgo) return kLongAgo;
  const Timestamp own = clock.advances_when_idle ? highest + (now - highest_arrival) : std::min(highest, now);
  return std::max(reading, own) - clock.lateness;
}

struct Reference::Timing {
  std::optional<Timestamp> time;  // Empty if it is untimely, or there is no clock.
  Timestamp watermark = kLongAgo;
  bool is_highest = false;
};

Reference::Reference(Plan plan, std::size_t max_keys) : plan_(std::move(plan)), max_keys_(max_keys) {}

void Reference::update(Plan plan) {
  for (const auto& [id, action] : plan_.actions) {
    if (!plan.actions.contains(id)) take_state(id);
  }
  if (plan.clock != plan_.clock) clock_ = {};
  plan_ = std::move(plan);
}

ActionState Reference::take_state(std::uint32_t action) {
  auto state = states_.extract(action);
  if (state.empty()) return {};
  keys_ -= state.mapped().size();
  return std::move(state.mapped());
}

void Reference::put_state(std::uint32_t action, ActionState state) {
  take_state(action);
  keys_ += state.size();
  states_[action] = std::move(state);
}

void Reference::flush_tick(const Emit& emit) {
  if (!tick_.empty()) emit({.kind = Kind::Tick, .arrival = tick_arrival_, .body = tick_});
  tick_.clear();
}

void Reference::process(std::string_view datagram, Timestamp arrival, const Emit& emit) {
  ++counters_.received;
  if (datagram.size() < plan_.datagram_bytes) {
    ++counters_.too_short;
    return emit({.kind = Kind::Short, .arrival = arrival, .body = datagram});
  }
  counters_.oversized += datagram.size() > plan_.datagram_bytes ? 1 : 0;
  datagram = datagram.substr(0, plan_.datagram_bytes);

  const Timing timing = read_clock(datagram, arrival);
  const Stream* stream = plan_.other_streams ? &*plan_.other_streams : nullptr;
  if (plan_.selector) {
    if (const auto own = plan_.streams.find(plan_.selector->read(datagram)); own != plan_.streams.end())
      stream = &own->second;
  }
  if (!stream) ++counters_.dropped;
  if (stream && act(*stream, timing, {.action = stream->action, .arrival = arrival, .body = datagram}, emit))
    return;
  if (plan_.clock && !timing.time) emit({.kind = Kind::Tick, .arrival = arrival, .body = datagram});
  if (!timing.is_highest) return;
  tick_ = datagram;
  tick_arrival_ = arrival;
}

void Reference::observe(std::string_view datagram, Timestamp arrival) {
  if (datagram.size() >= plan_.datagram_bytes) read_clock(datagram, arrival);
}

Reference::Timing Reference::read_clock(std::string_view datagram, Timestamp arrival) {
  if (!plan_.clock) return {};
  const Clock& clock = *plan_.clock;
  const std::optional<Timestamp> time = to_time(clock.field.read(datagram), clock.unit_ns);
  if (!time || *time > arrival + clock.ahead) return {};
  Timing timing{time, clock_.watermark(clock, arrival)};
  if (timing.watermark != kLongAgo) clock_.reading = timing.watermark + clock.lateness;
  if (const Timestamp credible = std::min(*time, arrival); credible > clock_.highest) {
    clock_.highest = credible;
    clock_.highest_arrival = arrival;
    timing.is_highest = true;
  }
  return timing;
}

// Returns whether the datagram went up as Passed.
bool Reference::act(const Stream& stream, const Timing& timing, Message message, const Emit& emit) {
  const Action& action = plan_.actions.at(stream.action);
  const std::uint16_t outcomes = compare(action, message.body);
  if (!action.filter.holds(outcomes)) {
    ++counters_.dropped;
    return false;
  }
  if (action.stage == Action::Stage::Pass) {
    ++counters_.passed;
    flush_tick(emit);
    emit(message);
    return true;
  }
  if (action.key) message.key = action.key->read(message.body);

  if (action.stage == Action::Stage::Split && stream.window.kind == Window::Kind::Time) {
    if (action.by_arrival || (timing.time && *timing.time >= timing.watermark)) {
      message.position = static_cast<std::uint64_t>(action.by_arrival ? message.arrival : *timing.time);
      split(stream.window, message, emit);
      return false;
    }
    ++counters_.untimely;
    message.kind = timing.time ? Kind::Late : Kind::Untimely;
    message.position = timing.time ? static_cast<std::uint64_t>(timing.watermark) : 0;
    emit(message);
    return false;
  }

  KeyState* key = state_for(message, emit);
  if (!key) return false;
  message.position = key->position++;
  if (action.stage == Action::Stage::Split) split(stream.window, message, emit);
  if (action.stage == Action::Stage::Aggregate) aggregate(action, stream.window, *key, message, emit);
  if (action.stage == Action::Stage::Pattern) match(action.pattern, outcomes, *key, message, emit);
  return false;
}

KeyState* Reference::state_for(Message message, const Emit& emit) {
  ActionState& state = states_[message.action];
  if (const auto known = state.find(message.key); known != state.end()) return &known->second;
  if (keys_ < max_keys_) {
    ++keys_;
    return &state[message.key];
  }
  ++counters_.table_full;
  message.kind = Kind::Overflow;
  emit(message);
  return nullptr;
}

void Reference::split(const Window& window, Message message, const Emit& emit) {
  ++counters_.split;
  message.kind = Kind::Event;
  const std::uint64_t first = window.first_holding(message.position);
  const std::uint64_t end = std::min(window.last_holding(message.position) + 1, first + window.instances);
  for (std::uint64_t number = first; number < end; ++number) {
    ++counters_.copies;
    message.instance = static_cast<std::uint8_t>(number % window.instances);
    emit(message);
  }
}

void Reference::aggregate(const Action& action, const Window& window, KeyState& key, Message message,
                          const Emit& emit) {
  ++counters_.absorbed;
  const std::uint64_t position = message.position, first = window.first_holding(position);
  for (std::uint64_t number = first; number <= window.last_holding(position); ++number) {
    std::int64_t* slot = slot_of(key, number);
    const bool opens = position == number * window.shift;
    if (opens) slot[0] = message.arrival;
    for (std::size_t i = 0; i < action.aggregates.size(); ++i) {
      const std::int64_t value = action.aggregates[i].field.read(message.body);
      slot[i + 1] = opens ? value : fold(action.aggregates[i], slot[i + 1], value);
    }
  }
  if (position + 1 != first * window.shift + window.size) return;
  ++counters_.detected;
  body_.clear();
  for (std::size_t i = 0; i <= action.aggregates.size(); ++i) append_word(slot_of(key, first)[i], body_);
  message.kind = Kind::Summary;
  message.position = first;
  message.body = body_;
  emit(message);
}

void Reference::match(const Pattern& pattern, std::uint16_t outcomes, KeyState& key, Message message,
                      const Emit& emit) {
  ++counters_.absorbed;
  std::size_t symbol = 0;
  for (std::size_t i = 0; i < pattern.predicates.size(); ++i)
    symbol |= std::size_t{pattern.predicates[i].holds(outcomes)} << i;
  const Pattern::Transition transition =
      pattern.transitions.at((key.state << pattern.predicates.size()) + symbol);
  key.state = transition.next;
  const std::size_t bytes = message.body.size();
  if (bytes <= kMaxHeldBytes) std::memcpy(slot_of(key, message.position), message.body.data(), bytes);
  if (transition.release == 0) return;
  ++counters_.detected;
  body_.clear();
  for (std::uint64_t back = transition.release - 1U; back > 0; --back)
    body_.append(reinterpret_cast<const char*>(slot_of(key, message.position - back)), bytes);
  message.kind = Kind::Match;
  message.body = body_.append(message.body);
  emit(message);
}

}  // namespace weir::offload
