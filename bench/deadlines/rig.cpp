#include "rig.h"

#include <cmath>

#include "base/check.h"
#include "base/time_slice.h"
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
constexpr std::size_t kReadBytes = 128 << 10;  // As much as an event loop reads from one socket in a turn.

void sleep_until(Instant time) {
  std::this_thread::sleep_for(std::chrono::microseconds(time - monotonic_now()));
}

}  // namespace

Rig::Rig(store::Store& store, std::size_t cores)
    : cores_(cores), hub_(broker::Hub::open(store, {}, std::make_shared<access::Policy>(), cores).value()) {
  broker::State& state = Turn(*hub_).state();
  // This is called under the broker's lock, by whichever thread has made output.
  hub_->start([this, &state](std::size_t) { drain(state); });
  ask_for_time_slice(kEventLoopTimeSlice);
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

void Rig::add_costly(std::size_t total) {
  while (costly_ < total) {
    std::vector<std::string> conditions(kFiltersPerClient);
    for (std::string& condition : conditions)
      condition = fmt::format("a1 * a2 + a3 * a4 + a5 * a6 + a7 * a8 + {} < a9", 100 + costly_++);
    subscribe(1, conditions);
  }
}

// As an event loop does, this only takes the output while it has the lock.
void Rig::drain(broker::State& state) {
  // Draining a client that is behind puts it on the list again, and no further call would come for it.
  for (std::size_t i = 0; i < state.attention[0].size(); ++i) {
    broker::Client* client = state.attention[0][i];
    client->noticed = false;
    taken_.push_back({client->outbox.take(), client == watcher_ ? monotonic_now() : kNever});
    if (client->session != nullptr && client->session->has_backlog()) broker::on_drained(state, *client);
  }
  state.attention[0].clear();
}

void Rig::note_deliveries(const Output& output) {
  for (std::string_view rest = output.bytes.view(); !rest.empty();) {
    const mqtt::Frame frame = mqtt::next_frame(rest, mqtt::kLargestPacketBytes).value();
    rest.remove_prefix(frame.size);
    const mqtt::Publish message = mqtt::decode_publish(frame, kVersion).value();
    const std::size_t channel = message.topic == kTopics[0] ? 0 : 1;
    const std::size_t number = std::strtoul(&message.payload[kBeforeNumber.size()], nullptr, 10);
    WEIR_CHECK(number >= std::exchange(next_expected_[channel], number + 1));
    sent_[channel][number].delivered = output.watched;
    --undelivered_[channel];
  }
}

void Rig::add_input(std::size_t channel, Instant due) {
  const std::size_t number = sent_[channel].size();
  const std::string payload = fmt::format("{}{}{}}}", kBeforeNumber, number, events_[number % kEvents]);
  mqtt::encode(input_, mqtt::Publish{kTopics[channel], payload}, kVersion);
  sent_[channel].push_back({due});
  ++undelivered_[channel];
}

bool Rig::exchange() {
  std::vector<Output> outputs;
  bool is_matching = false;
  {
    const Turn turn(*hub_);
    input_.erase(0, broker::receive(turn.state(), *publisher_, input_).bytes);
    WEIR_CHECK(publisher_->pause == broker::Client::Pause::kNone);
    is_matching = !turn.state().jobs.lines.empty();
    drain(turn.state());
    outputs.swap(taken_);
  }
  for (const Output& output : outputs) {
    if (output.watched != kNever) note_deliveries(output);
  }
  return is_matching || !input_.empty();
}

void Rig::reset(const Trial& trial) {
  broker::Settings settings;
  for (const std::size_t channel : {0, 1})
    settings.channels.push_back({kTopics[channel], {kTopics[channel]}, trial.deadline[channel]});
  if (std::exchange(deadlines_, trial.deadline) != trial.deadline)
    hub_->reconfigure(settings, std::make_shared<access::Policy>());
  const Turn turn(*hub_);
  turn.state().jobs.scheduler = schedule::Scheduler(cores_, {trial.by_deadline, trial.by_deadline});
  taken_.clear();
  sent_ = {};
  next_expected_ = {};
  undelivered_ = {};
}

// Urgent messages arrive at random, and bulk ones at a fixed period.
std::array<Tally, 2> Rig::run(const Trial& trial) {
  reset(trial);
  std::exponential_distribution<double> gap;
  const Instant start = monotonic_now(), end = start + trial.length;
  std::array<double, 2> next = {gap(random_) / trial.per_second[0], 0.5 / trial.per_second[1]};
  const auto next_due = [&] { return start + std::llround(std::min(next[0], next[1]) * kSecond); };
  const auto add_next = [&](Instant due) {
    const std::size_t channel = next[0] < next[1] ? 0 : 1;
    add_input(channel, due);
    next[channel] += (channel == 0 ? gap(random_) : 1) / trial.per_second[channel];
  };
  if (trial.window > 0) {
    const double bulk_share = trial.per_second[1] / (trial.per_second[0] + trial.per_second[1]);
    const auto most_bulk = 2 + static_cast<std::size_t>(bulk_share * static_cast<double>(trial.window));
    for (Instant now = start; now < end; now = monotonic_now()) {
      while (undelivered_[0] + undelivered_[1] < trial.window && undelivered_[1] < most_bulk) add_next(now);
      exchange();
      sleep_until(now + kMillisecond);
    }
  } else {
    while (next_due() < end) {
      if (input_.empty()) sleep_until(next_due());
      for (const Instant now = std::min(monotonic_now(), end - 1);
           next_due() <= now && input_.size() < kReadBytes;)
        add_next(next_due());
      exchange();
    }
  }
  while (exchange()) sleep_until(monotonic_now() + kMillisecond);
  return tally(trial, end);
}

std::array<Tally, 2> Rig::tally(const Trial& trial, Instant end) const {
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
