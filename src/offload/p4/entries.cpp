#include "offload/p4/entries.h"

#include <algorithm>

#include "offload/p4/cells.h"

namespace weir::offload::p4 {
namespace {

// As the program numbers them.
enum class Stage : std::uint8_t { Pass, SplitByCount, SplitByTime, Aggregate, Pattern };
enum class Fold : std::uint8_t { Sum, SignedMin, UnsignedMin, Max, First, Last };

__extension__ using Wide = unsigned __int128;

constexpr const char* kStreams = "Inbound.streams";
constexpr const char* kSource = "Inbound.source";
// Up to here, multiplying by a reciprocal is exact for every time.
constexpr std::uint64_t kLongestShift = std::uint64_t{1} << 60;
constexpr std::int64_t kEndOfTime = 200'000'000'000 * kSecond;

template <typename... Words>
Call words(const Words&... each) {
  return {fmt::format("{}", each)...};
}

std::string reciprocal(std::uint64_t divisor) {
  return fmt::format("{:#x}", ((Wide{1} << 120) + divisor - 1) / divisor);
}

Fold fold_of(const Aggregate& aggregate) {
  switch (aggregate.kind) {
    case Aggregate::Kind::Sum: return Fold::Sum;
    case Aggregate::Kind::Min: return aggregate.field.is_signed ? Fold::SignedMin : Fold::UnsignedMin;
    case Aggregate::Kind::Max: return Fold::Max;
    case Aggregate::Kind::First: return Fold::First;
    case Aggregate::Kind::Last: break;
  }
  return Fold::Last;
}

Stage stage_of(const Action& action, const Window& window) {
  switch (action.stage) {
    case Action::Stage::Pass: return Stage::Pass;
    case Action::Stage::Aggregate: return Stage::Aggregate;
    case Action::Stage::Pattern: return Stage::Pattern;
    case Action::Stage::Split: break;
  }
  return window.kind == Window::Kind::Time ? Stage::SplitByTime : Stage::SplitByCount;
}

class Installer {
 public:
  Installer(const Plan& plan, const Shape& shape, const Network& network, std::uint32_t keys,
            SwitchState& state)
      : plan_(plan),
        shape_(shape),
        network_(network),
        keys_(keys),
        state_(state),
        cells_(shape.cells, state.entries(kStreams), state.highest_parameter(kStreams)) {}

  Result<std::map<std::uint32_t, std::string>> run() {
    for (const std::string& table : state_.table_names()) tables_[table];
    add_network();
    for (const auto& [id, stream] : plan_.streams) judge(stream);
    if (plan_.other_streams) judge(*plan_.other_streams);
    for (const auto& [id, action] : plan_.actions) add_action(id, action);
    for (const auto& [id, stream] : plan_.streams)
      WEIR_TRY(add_stream(std::to_string(static_cast<std::uint64_t>(id)), stream));
    if (plan_.other_streams) WEIR_TRY(add_stream("", *plan_.other_streams));
    WEIR_TRY(apply());
    return left_;
  }

 private:
  // What a stream's entry refers to is there before it and stays until after it.
  Result<void> apply() {
    for (const auto& [table, entries] : tables_) {
      const Entries old = state_.entries(table);
      const auto leaving =
          std::ranges::count_if(old, [&](const auto& each) { return !tables_[table].contains(each.first); });
      if (entries.size() + static_cast<std::size_t>(leaving) > shape_.table_size())
        return fail("the switch's table {} is full: it holds {} entries", table, shape_.table_size());
      if (table != kStreams && table != kSource) state_.put(table, entries);
    }
    for (const char* table : {kStreams, kSource}) {
      state_.put(table, tables_[table]);
      state_.remove_all_but(table, tables_[table]);
    }
    for (const auto& [table, entries] : tables_) state_.remove_all_but(table, entries);
    return {};
  }

  unsigned port_of(const std::string& address) const { return network_.hosts.at(address).port; }

  void add_network() {
    Ports all(network_.ports);
    for (unsigned port = 0; port < all.size(); ++port) all[port] = port;
    state_.flood_to(all);
    state_.mirror_to(port_of(network_.server_address));
    tables_["Inbound.impostors"][network_.switch_address] = {"drop"};
    tables_["Outbound.sender"][""] = {"sign", network_.switch_address};
    for (const auto& [address, host] : network_.hosts) {
      if (!host.mac.empty()) tables_["Inbound.hosts"][host.mac] = words("send", host.port);
    }
    const Clock clock = plan_.clock.value_or(Clock{});
    const std::int64_t unit = clock.unit_ns / 1000;
    tables_[kSource][fmt::format("{} {}", network_.server_address, plan_.port)] = words(
        "serve", network_.switch_address, port_of(network_.server_address), shape_.number_of(plan_.selector),
        plan_.clock ? shape_.number_of(clock.field) : 0, unit, clock.unit_ns == 0 ? 1 : 0,
        unit == 0 ? std::uint64_t{1} << 63 : static_cast<std::uint64_t>(kEndOfTime / unit));
  }

  void judge(const Stream& stream) {
    const Action& action = plan_.actions.at(stream.action);
    const Stage stage = stage_of(action, stream.window);
    const Window& first_seen = windows_.try_emplace(stream.action, stream.window).first->second;
    if (stage == Stage::SplitByTime && action.by_arrival)
      left_[stream.action] = "its windows go by arrival time, and a switch has no calendar clock";
    if (stage == Stage::SplitByTime && stream.window.shift > kLongestShift)
      left_[stream.action] = "its windows are too far apart";
    if (action.stage != Action::Stage::Pass && first_seen != stream.window && !is_by_stream(action))
      left_[stream.action] = "streams with different windows share its keys";
  }

  bool is_by_stream(const Action& action) const { return action.key && action.key == plan_.selector; }

  void add_action(std::uint32_t id, const Action& action) {
    add_condition("Inbound.filter", id, action, action.filter);
    if (left_.contains(id)) return;
    if (action.stage == Action::Stage::Aggregate) {
      Wide folds = 0, numbers = 0;
      for (std::size_t i = 0; i < action.aggregates.size(); ++i) {
        folds |= Wide{static_cast<std::uint8_t>(fold_of(action.aggregates[i]))} << (8 * i);
        numbers |= Wide{shape_.number_of(action.aggregates[i].field)} << (16 * i);
      }
      tables_["Inbound.summarise.aggregates"][std::to_string(id)] =
          words("take", action.aggregates.size(), fmt::format("{:#x}", folds), fmt::format("{:#x}", numbers));
    }
    if (action.stage == Action::Stage::Pattern) add_pattern(id, action);
  }

  void add_pattern(std::uint32_t id, const Action& action) {
    const Pattern& pattern = action.pattern;
    const std::size_t bits = pattern.predicates.size();
    for (std::size_t i = 0; i < bits; ++i)
      add_condition(fmt::format("Inbound.match.predicate{}", i), id, action, pattern.predicates[i]);
    for (std::size_t i = 0; i < pattern.transitions.size(); ++i) {
      const Pattern::Transition transition = pattern.transitions[i];
      if (transition == Pattern::Transition{}) continue;
      tables_["Inbound.match.transitions"][fmt::format("{} {} {}", id, i >> bits, i & ((1U << bits) - 1))] =
          words("go", transition.next, transition.release);
    }
  }

  void add_condition(const std::string& control, std::uint32_t id, const Action& action,
                     const Condition& condition) {
    for (const std::uint16_t term : condition.terms) {
      // What follows the action's name here is the entry's priority.
      if (const auto ranges = ranges_of(action, term))
        tables_[control + ".terms"][std::to_string(id) + *ranges] = {control + ".hold", "1"};
    }
  }

  // Nothing if the term's comparisons contradict each other.
  std::optional<std::string> ranges_of(const Action& action, std::uint16_t term) const {
    std::string text;
    for (const Field& field : shape_.fields) {
      const auto rank = [&](std::int64_t value) {
        return static_cast<std::uint64_t>(value) - static_cast<std::uint64_t>(field.lowest());
      };
      std::uint64_t low = 0, high = UINT64_MAX >> (64 - 8 * field.bytes);
      for (std::size_t i = 0; i < action.comparisons.size(); ++i) {
        if ((term >> i & 1) == 0 || action.comparisons[i].field != field) continue;
        low = std::max(low, rank(action.comparisons[i].low));
        high = std::min(high, rank(action.comparisons[i].high));
      }
      if (low > high) return std::nullopt;
      text += fmt::format(" {:#x}->{:#x}", low, high);
    }
    return text;
  }

  Result<void> add_stream(const std::string& key, const Stream& stream) {
    const Action& action = plan_.actions.at(stream.action);
    const Window& window = stream.window;
    const Stage stage = left_.contains(stream.action) ? Stage::Pass : stage_of(action, window);
    const bool by_time = stage == Stage::SplitByTime;
    const Call rest = words(stream.action, static_cast<int>(stage), shape_.number_of(action.key), window.size,
                            window.shift, window.instances, by_time ? reciprocal(window.shift) : "0",
                            by_time ? reciprocal(window.instances) : "0");
    if (by_time || stage == Stage::SplitByCount) WEIR_TRY(add_fan_out(window));
    if (by_time || stage == Stage::Pass) {
      tables_[kStreams][key] = Cells::entry({}, rest);
      return {};
    }
    const bool own = is_by_stream(action) && !key.empty();
    const std::uint32_t size = own || !action.key       ? 1
                               : action.key->bytes == 1 ? std::min(keys_, 256U)
                                                        : keys_;
    tables_[kStreams][key] = WEIR_TRY(cells_.place(key, rest, size, own));
    return {};
  }

  // An event is in floor or ceiling of size / shift windows, or in fewer before the first has closed.
  Result<void> add_fan_out(const Window& window) {
    const std::uint64_t count = window.instances;
    const std::uint64_t least = std::min(window.size / window.shift, count);
    const std::uint64_t most = std::min(least + (window.size % window.shift == 0 ? 0 : 1), count);
    if (!fanned_.emplace(count, least, most).second) return {};
    for (std::uint64_t first = 0; first < count; ++first) {
      Ports ports;
      for (std::uint64_t copies = 1; copies <= most; ++copies) {
        ports.push_back(add_instance((first + copies - 1) % count));
        if (first != 0 && copies < least) continue;
        const unsigned group = WEIR_TRY(state_.group_for(ports));
        tables_["Inbound.fan_out"][fmt::format("{} {} {}", count, first, copies)] = words("multicast", group);
      }
    }
    return {};
  }

  // Gives its port.
  unsigned add_instance(std::uint64_t number) {
    if (network_.instances.empty()) return port_of(network_.server_address);
    const Network::Instance& instance = network_.instances[number % network_.instances.size()];
    const Network::Host& host = network_.hosts.at(instance.address);
    tables_["Outbound.instances"][std::to_string(number)] = words(
        "address", host.mac.empty() ? "ff:ff:ff:ff:ff:ff" : host.mac, instance.address, instance.udp_port);
    return host.port;
  }

  const Plan& plan_;
  const Shape& shape_;
  const Network& network_;
  std::uint32_t keys_;
  SwitchState& state_;
  Cells cells_;
  std::map<std::string, Entries> tables_;
  std::map<std::uint32_t, Window> windows_;
  std::map<std::uint32_t, std::string> left_;
  std::set<std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>> fanned_;
};

}  // namespace

Result<std::map<std::uint32_t, std::string>> install(const Plan& plan, const Shape& shape,
                                                     const Network& network, std::uint32_t keys,
                                                     SwitchState& state) {
  return Installer(plan, shape, network, keys, state).run();
}

void uninstall(SwitchState& state) {
  for (const char* table : {kSource, kStreams}) state.remove_all_but(table, {});
}

}  // namespace weir::offload::p4
