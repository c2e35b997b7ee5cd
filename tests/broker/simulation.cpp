#include "broker/simulation.h"

#include "base/check.h"
#include "broker/content_match.h"
#include "broker/matching.h"
#include "broker/priority.h"
#include "broker/restore.h"
#include "broker/transport.h"

namespace weir::broker {

using mqtt::PacketType;

Simulation::Simulation(Settings settings, unsigned seed) : random(seed), settings_(std::move(settings)) {
  boot();
}

void Simulation::boot() {
  store_ = disk.open_store();
  state_ = std::make_unique<State>();
  state_->settings = settings_;
  state_->now = now_;
  state_->attention.resize(1);
  WEIR_CHECK(restore(*state_, *store_));
  committer_ = std::make_unique<Committer>(*store_);
  fire_timers(*state_);
}

void Simulation::commit() {
  committer_->begin(*state_);
  committer_->work();
  for (const auto& callback : committer_->finish(*state_)) callback();
}

bool Simulation::run_task() {
  const std::optional<MatchTask> task = next_task(*state_, 0);
  if (!task) return false;
  static Instant ticks = 0;
  match::Scratch scratch;
  task->match->run(200, [] { return ticks += 101; }, scratch);
  finish_task(*state_, *task);
  return true;
}

void Simulation::advance(Micros duration) {
  state_->now = now_ = {now_.instant + duration, now_.wall + duration};
  fire_timers(*state_);
}

void Simulation::crash() {
  disk.cut_power_after(0);
  store_.reset();
  disk.restore_power(random);
  for (Peer* peer : peers_) peer->client_ = nullptr;
  now_.instant = kSecond;
  boot();
}

void Simulation::set_channels(std::vector<ChannelSettings> channels) {
  state_->settings.channels = settings_.channels = std::move(channels);
  apply_channels(*state_);
}

void Simulation::settle() {
  for (int quiet_rounds = 0; quiet_rounds < 2;) {
    bool moved = !state_->journal.reads.empty();
    while (run_task()) moved = true;
    commit();
    for (Peer* peer : peers_) {
      if (peer->read()) moved = true;
      if (peer->write()) moved = true;
    }
    quiet_rounds = moved ? 0 : quiet_rounds + 1;
  }
}

Peer::Peer(Simulation& simulation, std::string name, std::uint32_t expiry_seconds, mqtt::Version version)
    : simulation_(simulation), name_(std::move(name)) {
  hello = {version, name_, expiry_seconds == 0};
  mqtt::add_property(hello_properties, mqtt::Property::kSessionExpiry, expiry_seconds);
  simulation.peers_.push_back(this);
}

bool Peer::connect() {
  hang_up();
  client_ = &simulation_.clients_.emplace_back();
  admit(simulation_.state(), *client_);
  hello.properties = {hello_properties};
  unsent_.clear();
  unread_.clear();
  mqtt::encode(unsent_, hello);
  for (const auto& [id, message] : in_flight_) unsent_ += message.packet;
  write();
  read();
  return session_present_;
}

void Peer::hang_up() {
  if (client_ != nullptr) close(simulation_.state(), *std::exchange(client_, nullptr), std::nullopt, {});
}

void Peer::subscribe(std::string_view filter, mqtt::SubscriptionOptions options, std::uint32_t identifier) {
  if (!is_connected()) connect();
  std::string properties;
  if (identifier != 0) mqtt::add_property(properties, mqtt::Property::kSubscriptionId, identifier);
  send(mqtt::Subscribe{PacketType::kSubscribe, 65535, {{filter, options}}, {properties}});
  simulation_.settle();
}

void Peer::publish(const std::string& topic, const std::string& payload, std::uint8_t qos, bool retain,
                   const std::string& properties) {
  if (!is_connected()) connect();
  // Identifiers are used again early, which tests that the broker forgets those that are complete.
  const std::uint16_t id = in_flight_.empty() ? 1 : in_flight_.rbegin()->first + 1;
  std::string packet;
  mqtt::encode(packet, mqtt::Publish{topic, payload, {properties}, id, qos, retain}, hello.version);
  unsent_ += packet;
  if (qos > 0) in_flight_[id] = {packet, payload};
  write();
}

bool Peer::write() {
  if (client_ == nullptr || (unsent_.empty() && !client_->has_retry_due())) return false;
  const std::size_t used = receive(simulation_.state(), *client_, unsent_).bytes;
  unsent_.erase(0, used);
  return used > 0;
}

bool Peer::read() {
  if (client_ == nullptr) return false;
  if (!reads) {
    on_blocked(simulation_.state(), *client_, false);
    return false;
  }
  on_drained(simulation_.state(), *client_);
  Fifo<Receipt> receipts;
  const Buffer bytes = client_->outbox.take(&receipts);
  State& state = simulation_.state();
  for (const Receipt& receipt : receipts)
    state.channels[receipt.channel].count_delivery(state.now.wall - receipt.arrival, receipt.count);
  std::string_view rest = unread_.append(bytes.view());
  for (mqtt::Frame frame; (frame = mqtt::next_frame(rest, mqtt::kLargestPacketBytes).value()).complete;) {
    handle(frame);
    rest.remove_prefix(frame.size);
  }
  unread_ = std::string(rest);
  if (client_->stage == Client::Stage::kClosed) client_ = nullptr;
  return !bytes.empty();
}

void Peer::handle(const mqtt::Frame& frame) {
  const mqtt::Version version = hello.version;
  switch (frame.type) {
    case PacketType::kConnack:
      session_present_ = mqtt::decode_connack(frame, version).value().session_present;
      break;
    case PacketType::kPublish: on_publish(mqtt::decode_publish(frame, version).value()); break;
    case PacketType::kDisconnect: farewell = mqtt::decode_disconnect(frame, version).value().reason; break;
    case PacketType::kSuback:
    case PacketType::kUnsuback:
      subscription_results.push_back(mqtt::decode_suback(frame, version).value().reasons.at(0));
      break;
    default: on_ack(mqtt::decode_ack(frame, version).value());
  }
}

void Peer::on_publish(const mqtt::Publish& publish) {
  if (publish.qos < 2 || unreleased_.insert(publish.packet_id).second) {
    received.push_back({std::string(publish.topic),
                        std::string(publish.payload),
                        std::string(publish.properties.bytes),
                        {{}, {}, {}, publish.packet_id, publish.qos, publish.retain, publish.duplicate}});
  }
  if (publish.qos > 0 && acknowledges)
    send(mqtt::Ack{publish.qos == 1 ? PacketType::kPuback : PacketType::kPubrec, publish.packet_id});
}

void Peer::on_ack(const mqtt::Ack& ack) {
  if (ack.type == PacketType::kPubrel) {
    unreleased_.erase(ack.packet_id);
    return send(mqtt::Ack{PacketType::kPubcomp, ack.packet_id});
  }
  InFlight& message = in_flight_.at(ack.packet_id);
  const bool failed = mqtt::is_failure(ack.reason);
  if (ack.type != PacketType::kPubcomp) (failed ? refused : accepted).push_back(message.payload);
  if (ack.type != PacketType::kPubrec || failed) {
    in_flight_.erase(ack.packet_id);
    return;
  }
  message.packet.clear();
  mqtt::encode(message.packet, mqtt::Ack{PacketType::kPubrel, ack.packet_id}, hello.version);
  unsent_ += message.packet;
}

std::vector<std::string> Peer::take() {
  simulation_.settle();
  std::vector<std::string> payloads;
  for (Received& message : std::exchange(received, {})) payloads.push_back(std::move(message.payload));
  return payloads;
}

std::vector<std::string> numbered(int count, const std::string& prefix) {
  std::vector<std::string> texts;
  for (int i = 0; i < count; ++i) texts.push_back(prefix + std::to_string(i));
  return texts;
}

}  // namespace weir::broker
