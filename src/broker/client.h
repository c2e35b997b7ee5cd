#pragma once

#include <memory>
#include <optional>
#include <string>

#include "access/policy.h"
#include "base/time.h"
#include "broker/outbox.h"
#include "broker/settings.h"
#include "mqtt/topic_aliases.h"
#include "schedule/pacer.h"

namespace weir::broker {

struct Session;

// The broker's side of one network connection. The transport owns it, and touches it only in a Turn.
struct Client {
  enum class Stage : std::uint8_t { kConnecting, kConnected, kClosed };
  // Why its input is not being read. The packet that met the obstacle is offered again afterwards.
  enum class Pause : std::uint8_t {
    kNone,
    kAuthenticating,
    kConsumerBehind,
    kNoRoom,
    kNotReading,
    kMatching
  };

  // PUBLISH packets that wait for room, from a client too old to be refused. Its other packets go on
  // being read, since the room may have to come from what it acknowledges.
  struct Deferred {
    Fifo<std::string> packets;
    std::size_t bytes = 0;
    bool due = false;  // There may be room now.
  };

  // An answer to a PUBLISH or PUBREL that waits for the disk, or behind one that does.
  struct HeldAck {
    CommitNumber commit;
    std::uint16_t packet_id;
    mqtt::PacketType type;
    mqtt::Reason reason;
    Sequence held = 0;  // The message that a consumer may still be holding.
  };

  // What the matching threads found for the PUBLISH that is to be offered again.
  struct Matched {
    Timestamp arrival;
    std::vector<std::uint64_t> passed;
    std::uint64_t last_filter;  // The newest that there was when they began.
  };

  bool waits_for_broker() const { return pause == Pause::kConsumerBehind || pause == Pause::kMatching; }
  bool accepts_messages() const { return !blocked && outbox.size() < outbox_limit && !outbox.is_splicing(); }

  // Whether receive() has something to do with no new input.
  bool has_retry_due() const { return deferred && deferred->due; }

  // Set by the transport.
  std::size_t shard = 0;
  std::string address;
  std::unique_ptr<std::string> certified_user;

  std::uint64_t id = 0;
  Session* session = nullptr;
  Stage stage = Stage::kConnecting;
  Pause pause = Pause::kNone;
  mqtt::Version version = mqtt::Version::k311;
  bool is_bridge = false;
  bool wants_reasons = true;
  bool noticed = false;        // It is on its shard's attention list.
  bool awaits_commit = false;  // It is on the list of those.
  bool blocked = false;        // The socket has not taken all earlier output.
  std::uint16_t receive_maximum = 0;
  std::uint32_t max_packet_bytes = mqtt::kLargestPacketBytes;
  std::uint32_t held_input = 0;  // As State::input_holders has it.
  std::optional<access::Verdict> verdict;
  std::unique_ptr<mqtt::TopicAliases> aliases;

  std::unique_ptr<Matched> matched;
  std::unique_ptr<schedule::Pacer> pacer;  // Once messages have had to leave room for urgent ones.

  Outbox outbox;
  std::uint32_t outbox_limit = kOutboxBytes;
  Fifo<HeldAck> held_acks;
  std::unique_ptr<Deferred> deferred;  // Null unless it has packets.
  CommitNumber connack_commit = 0;     // What its CONNACK waits for.

  Instant heard = 0;
  Micros silence_limit = 0;  // Zero for none.
  Instant last_write = 0;    // While blocked.
  Instant timer = kNever;
};

}  // namespace weir::broker
