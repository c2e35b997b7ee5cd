#include "broker/system_topics.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "broker/condition.h"
#include "broker/routing.h"

namespace weir::broker {
namespace {

constexpr Micros kInterval = 10 * kSecond;

void update(State& state, std::string_view name, const std::string& value) {
  const std::string topic = fmt::format("$SYS/broker/{}", name);
  const Message* last = state.retained.find(topic);
  if (last == nullptr || last->payload != value) {
    publish(state, {topic, value, {}, state.now.wall, kNever, 0, true}, nullptr);
  }
}

// Events a minute, averaged over 1, 5 and 15 minutes as the system's load is.
void update_load(State& state, std::string_view name, std::uint64_t total) {
  LoadAverage& load = state.loads[std::string(name)];
  const double rate = static_cast<double>(total - std::exchange(load.total, total)) * kMinute / kInterval;
  constexpr std::array kMinutes = {1, 5, 15};
  for (std::size_t i = 0; i < kMinutes.size(); ++i) {
    double& average = load.averages.at(i);
    average = rate + (average - rate) * std::exp(-static_cast<double>(kInterval) / kMinute / kMinutes.at(i));
    update(state, fmt::format("load/{}/{}min", name, kMinutes.at(i)), fmt::format("{:.2f}", average));
  }
}

}  // namespace

Statistics gather_statistics(const State& state) {
  Statistics now = state.counts;
  now.sessions = state.client_names.size();
  now.subscription_bytes = subscription_memory(state);
  now.retained_messages = state.retained.count();
  now.retained_bytes = state.retained.bytes();
  now.store_full = state.journal.refuses() ? 1 : 0;
  for (const auto& [id, session] : state.sessions) {
    now.queued_messages += session->total(&Queue::count);
    now.queued_bytes += session->total(&Queue::bytes);
  }
  return now;
}

void publish_system_topics(State& state) {
  state.set_timer(state.system_timer, {state.now.instant + kInterval, Timer::Kind::kSystemTopics, 0});
  const Statistics now = gather_statistics(state);
  using Figure = std::pair<std::string_view, std::uint64_t>;
  const std::initializer_list<Figure> totals = {
      {"bytes/received", now.bytes_received},
      {"bytes/sent", now.bytes_sent},
      {"messages/received", now.packets_received},
      {"messages/sent", now.packets_sent},
  };
  const std::initializer_list<Figure> publishes = {{"received", now.messages_received},
                                                   {"sent", now.messages_sent},
                                                   {"dropped", now.dropped_qos0 + now.dropped_at_cap}};
  const std::initializer_list<Figure> levels = {
      {"clients/connected", now.clients_connected},
      {"clients/active", now.clients_connected},
      {"clients/disconnected", now.sessions - now.clients_connected},
      {"clients/inactive", now.sessions - now.clients_connected},
      {"clients/expired", now.sessions_expired},
      {"clients/maximum", now.clients_maximum},
      {"clients/total", now.sessions},
      {"subscriptions/count", now.subscriptions},
      {"retained messages/count", now.retained_messages},
      {"messages/stored", now.queued_messages + now.retained_messages},
      {"store/messages/count", now.queued_messages + now.retained_messages},
      {"store/messages/bytes", now.queued_bytes + now.retained_bytes},
  };
  update(state, "version", "weir version " WEIR_VERSION);
  update(state, "uptime", fmt::format("{} seconds", (state.now.instant - state.started) / kSecond));
  for (const auto& [name, value] : levels) update(state, name, std::to_string(value));
  for (const auto& [name, value] : totals) {
    update(state, name, std::to_string(value));
    update_load(state, name, value);
  }
  for (const auto& [name, value] : publishes) {
    update(state, fmt::format("publish/messages/{}", name), std::to_string(value));
    update_load(state, fmt::format("publish/{}", name), value);
  }
  update_load(state, "connections", now.connections_accepted);
}

}  // namespace weir::broker
