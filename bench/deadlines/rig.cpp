#include "rig.h"

#include <cmath>

#include "base/check.h"
#include "broker/transport.h"
#include "mqtt/decode.h"
#include "mqtt/encode.h"

namespace weir::bench {
namespace {

using Turn = broker::Hub::Turn;
constexpr auto kVersion = mqtt::Version::k5;
constexpr std::array<const char*, 2> kTopics = {"urgent", "bulk"};
constexpr std::string_view kBeforeNumber = R"({"number":)";
constexpr std::size_t kFiltersPerClient = 1000, kEvents = 500;

void sleep_until(Instant time) {
  std::this_thread::sleep_for(std::chrono::microseconds(time - monotonic_now()));
}

}  // namespace

Rig::Rig(store::Store& store, std::size_t cores)
    : cores_(cores), hub_(broker::Hub::open(store, {}, std::make_shared<access::Policy>(), cores).value()) {
  broker::State& state = Turn(*hub_).state();
  // This is called under the broker's lock, by whichever thread has made output.
  hub_->start([this, &state](std::size_t) { drain(state); });
  publisher_ = &connect();
  broker::Client& watcher = connect();
  std::string bytes;
  mqtt::encode(bytes, mqtt::Subscribe{mqtt::PacketType::kSubscribe, 1, {{"+"}}}, kVersion);
  feed(watcher, bytes);
  watcher_ = &watcher;
  while (events_.size() < kEvents) {
    std::string& fields = events_.emplace_back();
    for (int attribute = 0; const Value value : workload_.event())
      fields += fmt::format(R"(,"a{}":{})", attribute++, value.as_int());
  }
}

broker::Client& Rig::connect() {
  broker::Client& client = clients_.emplace_back();
  broker::admit(Turn(*hub_).state(), client);
  std::string bytes;
  mqtt::encode(bytes, mqtt::Connect{});
  feed(client, bytes);
  return client;
}

void Rig::feed(broker::Client& client, std::string_view bytes) {
  WEIR_CHECK(broker::receive(Turn(*hub_).state(), client, bytes).bytes == bytes.size());
}

void Rig::subscribe(std::size_t channel, const std::vector<std::string>& conditions) {
  std::vector<std::string> texts;
  for (const std::string& condition : conditions)
    texts.push_back(mqtt::where_prefix(condition) + kTopics[channel]);
  mqtt::Subscribe packet{mqtt::PacketType::kSubscribe, 1};
  for (const std::string& text : texts) packet.filters.push_back({text});
  std::string bytes;
  mqtt::encode(bytes, packet, kVersion);
  broker::Client& client = connect();
  feed(client, bytes);
  WEIR_CHECK(client.session->subscriptions.size() == conditions.size());
}

void Rig::add_equalities(std::size_t channel, std::size_t count) {
  for (std::size_t added = 0; added < count; added += kFiltersPerClient) {
    std::vector<std::string> conditions(kFiltersPerClient);
    for (std::string& condition : conditions) {
      for (const Predicate& each : workload_.subscription())
        condition +=
            fmt::format("{}a{} = {}", condition.empty() ? "" : " AND ", each.attribute, each.constant);
    }
    subscribe(channel, conditions);
  }
}

void Rig::add_costly(std::size_t count) {
  for (std::size_t added = 0; added < count; added += kFiltersPerClient) {
    std::vector<std::string> conditions(kFiltersPerClient);
    for (std::string& condition : conditions)
      condition = fmt::format("a1 * a2 + a3 * a4 + a5 * a6 + a7 * a8 + {} < a9", 100 + costly_++);
    subscribe(1, conditions);
  }
}

void Rig::drain(broker::State& state) {
  // Draining a client that is behind puts it on the list again, and no further call would come for it.
  for (std::size_t i = 0; i < state.attention[0].size(); ++i) {
    broker::Client* client = state.attention[0][i];
    client->noticed = false;
    const broker::Buffer bytes = client->outbox.take();
    if (client->session != nullptr && client->session->has_backlog()) broker::on_drained(state, *client);
    for (std::string_view rest = bytes.view(); client == watcher_ && !rest.empty();) {
      const mqtt::Frame frame = mqtt::next_frame(rest, mqtt::kLargestPacketBytes).value();
      rest.remove_prefix(frame.size);
      const mqtt::Publish message = mqtt::decode_publish(frame, kVersion).value();
      const std::size_t channel = message.topic == kTopics[0] ? 0 : 1;
      const std::size_t number = std::strtoul(&message.payload[kBeforeNumber.size()], nullptr, 10);
      WEIR_CHECK(number >= std::exchange(next_expected_[channel], number + 1));
      sent_[channel][number].delivered = monotonic_now();
    }
  }
  state.attention[0].clear();
}

void Rig::publish(std::size_t channel, Instant due) {
  const std::size_t number = sent_[channel].size();
  const std::string payload = fmt::format("{}{}{}}}", kBeforeNumber, number, events_[number % kEvents]);
  std::string bytes;
  mqtt::encode(bytes, mqtt::Publish{kTopics[channel], payload}, kVersion);
  const Turn turn(*hub_);
  sent_[channel].push_back({due});
  WEIR_CHECK(broker::receive(turn.state(), *publisher_, bytes).bytes == bytes.size());
}

void Rig::reset(const Trial& trial) {
  broker::Settings settings;
  for (const std::size_t channel : {0, 1})
    settings.channels.push_back({kTopics[channel], {kTopics[channel]}, trial.deadline[channel]});
  hub_->reconfigure(settings, std::make_shared<access::Policy>());
  const Turn turn(*hub_);
  turn.state().jobs.scheduler = schedule::Scheduler(cores_, {trial.by_deadline, trial.by_deadline});
  sent_ = {};
  next_expected_ = {};
}

// Urgent messages arrive at random, and bulk ones at a fixed period.
std::array<Tally, 2> Rig::run(const Trial& trial) {
  reset(trial);
  std::mt19937_64 random(1);
  std::exponential_distribution<double> gap;
  const Instant start = monotonic_now(), end = start + trial.length;
  std::array<double, 2> next = {gap(random) / trial.per_second[0], 0.5 / trial.per_second[1]};
  for (;;) {
    const std::size_t channel = next[0] < next[1] ? 0 : 1;
    const Instant due = start + std::llround(next[channel] * kSecond);
    if (due >= end) break;
    sleep_until(due);
    publish(channel, due);
    next[channel] += (channel == 0 ? gap(random) : 1) / trial.per_second[channel];
  }
  const auto is_idle = [&] { return Turn(*hub_).state().jobs.lines.empty(); };
  while (!is_idle()) sleep_until(monotonic_now() + 10 * kMillisecond);
  const Turn turn(*hub_);
  std::array<Tally, 2> tallies;
  for (const std::size_t channel : {0, 1}) {
    for (const auto& [due, delivered] : sent_[channel]) {
      ++tallies[channel].sent;
      if (delivered <= due + trial.deadline[channel]) ++tallies[channel].in_time;
      if (delivered <= end) ++tallies[channel].before_end;
    }
  }
  return tallies;
}

}  // namespace weir::bench
