#include "broker/output.h"

namespace weir::broker {
namespace {

using mqtt::Reason;

void send_ack(State& state, Client& client, const Client::HeldAck& ack) {
  if (ack.reason != Reason::kSuccess)
    return send(state, client, mqtt::Ack{ack.type, ack.packet_id, ack.reason});
  mqtt::put_plain_ack(reserve_packet(state, client, mqtt::kPlainAckBytes), ack.type, ack.packet_id);
}

void enlist(State& state, Client& client) {
  if (!std::exchange(client.awaits_commit, true)) state.awaiting_commit.push_back(client.id);
}

// A QoS 1 publisher can be told that the disk failed. Its message may still arrive, as at least once
// allows; exactly once does not, so those answers wait.
void release_acks(State& state, Client& client) {
  while (!client.held_acks.empty()) {
    Client::HeldAck& ack = client.held_acks.front();
    if (ack.commit > state.journal.durable()) {
      const bool refusable = client.version == mqtt::Version::k5 && ack.type == mqtt::PacketType::kPuback;
      if (!state.journal.failing || !refusable) return;
      ack.reason = Reason::kQuotaExceeded;
      ++state.counts.messages_refused;
    } else if (ack.held != 0 && state.cluster.holds.contains(ack.held)) {
      return;
    }
    send_ack(state, client, client.held_acks.pop());
  }
}

}  // namespace

void answer(State& state, Client& client, Client::HeldAck ack) {
  if (ack.commit == 0 && ack.held == 0 && client.held_acks.empty()) return send_ack(state, client, ack);
  client.held_acks.push(ack);
  enlist(state, client);
}

void hold_output(State& state, Client& client, bool essential) {
  if (state.journal.failing && !essential) return;
  client.outbox.hold(state.journal.await(), essential);
  enlist(state, client);
}

void release_held_output(State& state) {
  for (const std::uint64_t id : std::exchange(state.awaiting_commit, {})) {
    Client* client = state.find_client(id);
    if (client == nullptr) continue;
    client->awaits_commit = false;
    client->outbox.release(state.journal.durable(), state.journal.failing);
    release_acks(state, *client);
    state.notice(*client);
    if (client->outbox.is_holding() || !client->held_acks.empty()) enlist(state, *client);
  }
}

void pause(State& state, Client& client, Client::Pause reason) {
  client.pause = reason;
  if (reason != Client::Pause::kAuthenticating && reason != Client::Pause::kMatching)
    state.paused.insert(client.id);
  state.notice(client);
}

void resume(State& state, Client& client) {
  if (client.waits_for_broker()) client.heard = state.now.instant;
  client.pause = Client::Pause::kNone;
  if (client.deferred) client.deferred->due = true;
  state.paused.erase(client.id);
  state.notice(client);
}

void resume_publishers(State& state) {
  for (const std::uint64_t id : std::exchange(state.paused, {})) resume(state, *state.clients.at(id));
}

}  // namespace weir::broker
