#pragma once

#include <algorithm>
#include <numeric>
#include <set>

#include "offload/reference.h"

// What a plan means, worked out from whole histories and the definitions alone. It keeps no running state,
// and shares no code with a back end.
namespace weir::offload::testing {

inline std::string spell(const Message& message) {
  std::string text =
      fmt::format("kind {} action {} key {} position {} instance {} at {} ", static_cast<int>(message.kind),
                  message.action, message.key, message.position, message.instance, message.arrival);
  for (const unsigned char byte : message.body) text += fmt::format("{:02x}", byte);
  return text;
}

// For plans whose clock counts microseconds and waits when idle. It leaves out Ticks.
class Model {
 public:
  std::vector<std::string> said;

  void process(const Plan& plan, const std::string& whole, Timestamp arrival) {
    if (whole.size() < plan.datagram_bytes)
      return say({.kind = Kind::Short, .arrival = arrival, .body = whole});
    const std::string datagram = whole.substr(0, plan.datagram_bytes);
    const Timestamp highest = times_.empty() ? kLongAgo : *times_.rbegin();
    const Timestamp time = plan.clock ? number(plan.clock->field, datagram) : arrival;
    const bool timely = !plan.clock || (time >= 0 && time <= arrival + plan.clock->ahead);
    if (plan.clock && timely) times_.insert(std::min(time, arrival));

    std::optional<Stream> stream = plan.other_streams;
    if (plan.selector && plan.streams.contains(number(*plan.selector, datagram)))
      stream = plan.streams.at(number(*plan.selector, datagram));
    if (!stream) return;
    const Action& action = plan.actions.at(stream->action);
    if (!holds(action, action.filter, datagram)) return;
    Message message{.action = stream->action, .arrival = arrival, .body = datagram};
    if (action.stage == Action::Stage::Pass) return say(message);
    message.key = action.key ? number(*action.key, datagram) : 0;

    if (action.stage == Action::Stage::Split && stream->window.kind == Window::Kind::Time) {
      if (action.by_arrival || !plan.clock) return split(stream->window, arrival, message);
      if (timely && time >= highest - plan.clock->lateness) return split(stream->window, time, message);
      message.kind = timely ? Kind::Late : Kind::Untimely;
      message.position = timely ? static_cast<std::uint64_t>(highest - plan.clock->lateness) : 0;
      return say(message);
    }
    History& history = histories_[{stream->action, message.key}];
    history.push_back({datagram, arrival});
    if (action.stage == Action::Stage::Split) split(stream->window, std::ssize(history) - 1, message);
    if (action.stage == Action::Stage::Aggregate) summarise(action, stream->window, history, message);
    if (action.stage == Action::Stage::Pattern) match(action, history, message);
  }

 private:
  using Kind = Message::Kind;
  struct Event {
    std::string datagram;
    Timestamp arrival = 0;
  };
  using History = std::vector<Event>;

  void say(const Message& message) { said.push_back(spell(message)); }

  static std::int64_t number(const Field& field, const std::string& datagram) {
    std::string bytes = datagram.substr(field.offset, field.bytes);
    if (!field.big_endian) std::ranges::reverse(bytes);
    __int128_t value = field.is_signed && static_cast<unsigned char>(bytes[0]) >= 128 ? -1 : 0;
    for (const unsigned char byte : bytes) value = value * 256 + byte;
    return value > INT64_MAX ? -1 : static_cast<std::int64_t>(value);
  }

  static bool holds(const Action& action, const Condition& condition, const std::string& datagram) {
    return std::ranges::any_of(condition.terms, [&](unsigned term) {
      for (const Comparison& comparison : action.comparisons) {
        const std::int64_t value = number(comparison.field, datagram);
        if (term % 2 == 1 && (value < comparison.low || value > comparison.high)) return false;
        term /= 2;
      }
      return true;
    });
  }

  void split(const Window& window, std::int64_t at, Message message) {
    const auto size = static_cast<std::int64_t>(window.size), shift = static_cast<std::int64_t>(window.shift);
    std::vector<std::int64_t> holding;
    for (std::int64_t w = at / shift; w >= 0 && w * shift + size > at; --w)
      holding.insert(holding.begin(), w);
    std::set<std::int64_t> served;
    message.kind = Kind::Event;
    message.position = static_cast<std::uint64_t>(at);
    for (const std::int64_t w : holding) {
      message.instance = static_cast<std::uint8_t>(w % window.instances);
      if (served.insert(message.instance).second) say(message);
    }
  }

  void summarise(const Action& action, const Window& window, const History& history, Message message) {
    if (history.size() < window.size || (history.size() - window.size) % window.shift != 0) return;
    const std::size_t first = history.size() - window.size;
    std::string body;
    append_word(history[first].arrival, body);
    for (const Aggregate& aggregate : action.aggregates) {
      std::vector<std::int64_t> values, present;
      for (std::size_t i = first; i < history.size(); ++i)
        values.push_back(number(aggregate.field, history[i].datagram));
      std::ranges::copy_if(values, std::back_inserter(present),
                           [&](std::int64_t v) { return aggregate.field.is_signed || v >= 0; });
      if (present.empty()) present = {-1};
      const std::int64_t sum =
          aggregate.field.bytes > 4 ? 0 : std::accumulate(values.begin(), values.end(), std::int64_t{0});
      const std::int64_t results[] = {sum, std::ranges::min(present), std::ranges::max(present),
                                      values.front(), values.back()};
      append_word(results[static_cast<std::size_t>(aggregate.kind)], body);
    }
    message.kind = Kind::Summary;
    message.position = first / window.shift;
    message.body = body;
    say(message);
  }

  void match(const Action& action, const History& history, Message message) {
    const Pattern& pattern = action.pattern;
    Pattern::Transition last;
    for (const Event& event : history) {
      std::size_t index = last.next;
      for (auto predicate = pattern.predicates.rbegin(); predicate != pattern.predicates.rend(); ++predicate)
        index = 2 * index + (holds(action, *predicate, event.datagram) ? 1 : 0);
      last = pattern.transitions.at(index);
    }
    if (last.release == 0) return;
    std::string body;
    for (std::size_t i = history.size() - last.release; i < history.size(); ++i)
      body += history.at(i).datagram;
    message.kind = Kind::Match;
    message.position = history.size() - 1;
    message.body = body;
    say(message);
  }

  std::map<std::pair<std::uint32_t, std::int64_t>, History> histories_;
  std::set<Timestamp> times_;
};

}  // namespace weir::offload::testing
