#pragma once

#include "broker/local.h"
#include "broker/state.h"

// From a published message to the queues of those who subscribe to it.
namespace weir::broker {

enum class Admission : std::uint8_t {
  kDone,
  kDoneOnceDurable,  // Routed, and the open commit must be on disk before the publisher hears so.
  kBehind,           // Not routed: the disk or a consumer has to catch up first.
  kDiskFull,         // Not routed.
  kRetainedFull,     // Not routed.
  kQueueFull,        // Not routed.
  kMatching,         // Not routed: the publisher is resumed once the matching threads have done their part.
};

// For a client, which can be told to wait.
Admission offer(State& state, const Message& message, Client& publisher);
// For wills and local commits, which cannot. `publisher` may be null.
void publish(State& state, const Message& message, const Session* publisher);
// The same, with state.matches.passed set already.
void publish_matched(State& state, const Message& message, const Session* publisher);

// For a message from another node.
void publish_forwarded(State& state, Message message, const Session* publisher, Commit::Forwarded forwarded);
void queue_retained(State& state, Session& peer, std::span<const std::string> except_origins);

// Oldest first.
std::vector<SharedMessage> retained_matching(State& state, std::string_view filter);
// The session must be allowed to read them.
void send_retained(State& state, const Subscription& subscription,
                   const std::vector<SharedMessage>& messages);

bool is_disk_behind(const State& state);

}  // namespace weir::broker
