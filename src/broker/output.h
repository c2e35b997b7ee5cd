#pragma once

#include "broker/state.h"
#include "mqtt/encode.h"

// Packets to a client, and what holds them back until the disk has caught up.
namespace weir::broker {

// Room for one packet.
inline char* reserve_packet(State& state, Client& client, std::size_t size) {
  state.notice(client);
  ++state.counts.packets_sent;
  state.counts.bytes_sent += size;
  return client.outbox.extend(size);
}

inline void send_bytes(State& state, Client& client, std::string_view packet) {
  mqtt::put_bytes(reserve_packet(state, client, packet.size()), packet);
}

template <typename Packet>
void send(State& state, Client& client, const Packet& packet) {
  std::string bytes;
  mqtt::encode(bytes, packet, client.version);
  send_bytes(state, client, bytes);
}

// Answers keep their order, without holding up messages. A commit of 0 is no wait of its own.
void answer(State& state, Client& client, Client::HeldAck ack);

// All later output waits until everything so far is on disk; see Outbox::hold.
void hold_output(State& state, Client& client, bool essential);

// After a commit has succeeded or failed.
void release_held_output(State& state);

void pause(State& state, Client& client, Client::Pause reason);
void resume(State& state, Client& client);
// Lets every publisher that was paused for want of room try again.
void resume_publishers(State& state);

}  // namespace weir::broker
