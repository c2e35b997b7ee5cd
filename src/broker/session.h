#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "access/acl.h"
#include "broker/queue.h"
#include "mqtt/send_window.h"
#include "mqtt/topic.h"
#include "store/transaction.h"

namespace weir::broker {

struct Client;
struct Session;
struct SharedGroup;
using SessionId = std::uint64_t;
using FilterId = std::uint64_t;  // Of a content filter. Never used twice.

struct Subscription {
  mqtt::SubscriptionOptions options;
  std::uint32_t identifier = 0;
  std::string condition;  // The text of its content filter, if it has one.

  Session* session = nullptr;
  mqtt::SharedFilter parsed;  // Points into its key in the session.
  std::size_t position = 0;   // In the index's list.
  FilterId filter_id = 0;
  SharedGroup* filtered_group = nullptr;
  bool only_here = false;  // It takes no message from another node.
  bool away = false;       // It stands for members of a group on another node, none of them connected.
};

struct Will {
  SharedMessage message;
  std::uint32_t delay_seconds = 0;
  std::optional<std::uint32_t> expiry_seconds;
};

// A consumer's `ready`, which is called outside the broker's lock and so needs its own.
struct ReadySignal {
  std::mutex mutex;
  std::function<void()> call;
};

// What a local consumer has in place of a connection.
struct LocalEnd {
  std::shared_ptr<ReadySignal> ready;  // Null while it is closed.
  bool signalled = true;
  bool pauses_publishers = false;
  bool log_qos0 = false;
  bool only_here = false;
  bool peer = false;
  bool away = false;
  bool holding = false;
  std::map<ChannelId, Fifo<Sequence>> held;  // Messages whose publishers wait for it.
  std::shared_ptr<ReadySignal> interest_changed;
  std::function<void(const Message&, std::vector<std::string_view>&)> divert;
};

// What outlives a connection, for a client or a local consumer.
struct Session {
  Queue& queue(ChannelId channel) {
    if (channel >= queues.size()) queues.resize(channel + 1);
    return queues[channel];
  }
  store::QueueId queue_id(std::size_t channel) const { return id << 8 | channel; }

  template <typename Measure>
  std::size_t total(Measure measure) const {
    std::size_t sum = 0;
    for (const Queue& each : queues) sum += std::invoke(measure, each);
    return sum;
  }
  bool has_backlog() const { return total(&Queue::empty) != queues.size() || window.is_resending(); }
  // Everything up to here has been handed over, and is finished unless the window says otherwise.
  Sequence position(const Queue& queue) const {
    return local && durable ? queue.acknowledged_through : queue.taken_through();
  }
  bool is_attended() const { return client != nullptr || (local && local->ready); }
  bool takes_only_here() const { return local && local->only_here; }
  bool is_peer() const { return local && local->peer; }
  bool pauses_publishers() const { return local && local->ready && local->pauses_publishers; }

  void note_deadline(Micros deadline) { tightest_deadline = std::min(tightest_deadline, deadline); }
  // Rules need one order over all topics, so theirs is one queue.
  ChannelId queue_for(ChannelId channel) const { return local && local->pauses_publishers ? 0 : channel; }

  SessionId id = 0;  // Never used twice.
  Client* client = nullptr;
  std::unique_ptr<LocalEnd> local;
  bool durable = false;
  bool record_changed = false;
  bool progress_changed = false;
  std::uint8_t overtaking = 0;  // Messages in a row that went ahead of a less urgent channel.
  ChannelId last_overtaken = 0;
  Micros tightest_deadline = kNever;  // Among the channels that it has subscribed to.

  // Its place among the recipients of the message numbered `match_stamp`.
  std::uint32_t match_index = 0;
  std::uint64_t match_stamp = 0;

  access::Permissions permissions;
  std::vector<Queue> queues;  // By channel.
  mqtt::SendWindow<Entry> window;
  std::vector<std::uint16_t> unreleased;  // Identifiers of received QoS 2 messages, in order.

  std::string name;
  std::optional<std::string> username;
  std::map<std::string, Subscription, std::less<>> subscriptions;
  std::size_t subscription_bytes = 0;
  std::unique_ptr<Will> will;
  std::uint32_t expiry_seconds = 0;
  Timestamp since = 0;  // When it last connected or disconnected.
  Instant left = 0;     // When it last disconnected.
  Instant timer = kNever;
  std::uint64_t dropped = 0;
};

}  // namespace weir::broker
