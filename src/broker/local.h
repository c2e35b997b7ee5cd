#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "broker/message.h"
#include "broker/statistics.h"
#include "store/key_value.h"

// The broker as the rest of the program sees it: rules, sinks, bridges and the API. Every function
// may be called from any thread, and none waits for the disk unless it says so.
namespace weir::broker {

struct Delivery {
  SharedMessage message;  // With the QoS and retain flag that it was published with.
  Sequence sequence = 0;  // Zero if it is not in the log, and so needs no acknowledgement.
  ChannelId channel = 0;
  bool overtook = false;  // Older messages are still queued, on other channels.
  // If more urgent messages may come, the shortest deadline among them; else kNever.
  Micros yields_to = kNever;
  // These two are for a peer, and go into the Commit on its node.
  bool catches_up = false;  // From queue_retained().
  std::string shares;       // The shared subscriptions whose turn fell to that node.
};

// Something that this node's clients, rules or bridges subscribe to.
struct Interest {
  std::string text;   // As mqtt::parse_subscription reads it.
  bool away = false;  // It is shared, and none of its members here is connected.

  // What a peer on another node subscribes to.
  std::string peer_filter() const { return (away ? "$away/" : "$peer/") + text; }
};

// Adds a shared subscription, by its text, to a list such as Delivery::shares.
void add_share(std::string& shares, std::string_view subscription);

using Diversion = std::function<void(const Message&, std::vector<std::string_view>& peers)>;

struct ConsumerOptions {
  enum class WhenBehind : std::uint8_t {
    kSpill,            // QoS 1 and 2 wait on disk, up to the queue cap; QoS 0 waits in memory while it fits.
    kPausePublishers,  // Clients that publish what it matches are not read until it catches up.
  };

  std::string name;  // The same across restarts. It cannot collide with a client identifier.
  // QoS 1 and 2 messages are logged before their publisher is acknowledged, and come again after a
  // restart until they are acknowledged. The filters are kept too, and collect while it is closed.
  bool durable = false;
  bool log_qos0 = false;  // If durable: log QoS 0 messages as well.
  WhenBehind when_behind = WhenBehind::kSpill;
  // Says that take() has something; it is not called again until take() has returned false. It runs
  // on whichever thread routed the message, with no broker lock held, so it should be brief.
  std::function<void()> ready;
  // It gets only messages without an origin, and its filters are not this node's interest.
  bool only_here = false;
  // It stands for another node: as only_here, and it gets every retained message too.
  bool peer = false;
  // Called as `ready` is, after each change to LocalBroker::interest().
  std::function<void()> interest_changed;
  // Offered each QoS 0 message that peers want, under the lock. Those whose names it erases do not get it.
  Diversion divert;
};

// Gets each message that matches any of its filters once, in the order of routing on each channel.
// With kSpill, channels are served by deadline; with kPausePublishers everything is on channel 0.
// Only with kSpill may QoS 0 pass messages that are waiting on disk. Destroying it waits for a
// running `ready`, and must come before the broker's end.
class Consumer {
 public:
  virtual ~Consumer() = default;

  // Both are in force on return, and cost no more than the filters that they are given or remove.
  // A filter may start with "$where/", and before that with "$local/", which is only_here for it alone.
  // Retained messages are not delivered. An invalid filter is an error, and changes nothing.
  virtual Result<> set_filters(std::span<const std::string> filters) = 0;
  virtual Result<> change_filters(std::span<const std::string> add, std::span<const std::string> remove) = 0;

  // Replaces `batch` with up to `limit` (at least 1) messages; false if none is ready. The broker does
  // not hand one out twice in a run, so the caller keeps those that it may have to send again.
  virtual bool take(std::vector<Delivery>& batch, std::size_t limit) = 0;

  // The same, leaving alone the channels that yield to others.
  virtual bool take_urgent(std::vector<Delivery>& batch, std::size_t limit) = 0;

  virtual SessionInfo info() const = 0;

  // While this is on, a client's QoS 1 or 2 message that it matches is acknowledged only after it has
  // acknowledged it too. Turning it off lets all go. Only for a durable consumer.
  virtual void hold_publishers(bool holding) = 0;
  // For a peer: while it is away, a shared subscription's other members are preferred.
  virtual void set_away(bool away) = 0;
  // For a peer: queues the retained messages and removals, but for those from these nodes.
  virtual void queue_retained(std::span<const std::string> except_origins) = 0;
};

// After a crash all of a commit is there or none of it, and never without every earlier commit and
// every message routed before it. On a full disk it waits in memory: see LocalBroker::congested.
struct Commit {
  // This delivery and all that the consumer took before it on that channel are done with.
  struct Acknowledgement {
    Sequence through = 0;
    ChannelId channel = 0;
  };

  // Whose acknowledgements these are. It does not receive these messages.
  const Consumer* from = nullptr;
  // Routed at once, free of ACLs, and copied before commit() returns. An arrival of 0 means now.
  std::vector<Message> messages;
  std::vector<Acknowledgement> acknowledgements;
  // Applied in order. Spaces that start with "broker." are taken.
  std::vector<store::Change> changes;
  // Runs on the store's thread, in commit order, once this and all before it are on disk. It may
  // commit, read and scan, but not sync.
  std::function<void()> on_durable;

  // What the peer's Delivery said. Without it, a message with an origin reaches no shared subscription.
  struct Forwarded {
    bool catches_up = false;
    std::string_view shares;
  };
  std::vector<Forwarded> forwarded;  // For each message, or empty.
};

class LocalBroker {
 public:
  virtual ~LocalBroker() = default;

  // Fails if that name is open. If messages were left from before, `ready` is not called for them:
  // begin by calling take() until it returns false.
  virtual Result<std::unique_ptr<Consumer>> open_consumer(ConsumerOptions options) = 0;
  // Forgets a closed durable consumer, with its filters and its queue.
  virtual void erase_consumer(std::string_view name) = 0;
  // Oldest first.
  virtual std::vector<SharedMessage> retained(std::string_view filter) = 0;
  // In order of text. Empty unless the broker is part of a cluster.
  virtual std::vector<Interest> interest() { return {}; }

  // Touches the disk only if something in it is durable. Fails, having done nothing, on an invalid
  // topic, QoS or property, or a message too large for MQTT.
  virtual Result<> commit(Commit commit) = 0;
  // Bytes that have been committed and are not yet on disk.
  virtual std::size_t backlog_bytes() = 0;
  // Whether a source that can wait should: the disk is full or behind, or a kPausePublishers
  // consumer other than `asker` is behind. commit() itself never refuses for these reasons.
  virtual bool congested(const Consumer* asker) = 0;

  // These four wait for the disk. sync() returns when all earlier commits are durable, or fails if the
  // disk refuses them; read() and scan() see only what is durable.
  virtual Result<> sync() = 0;
  virtual Result<std::optional<std::string>> read(const std::string& space, const std::string& key) = 0;
  virtual Result<std::vector<store::KeyValue>> scan(const store::Scan& scan) = 0;
  // Writes a consistent copy of the store to a new file, while traffic goes on. As "weir.db" in an
  // empty data folder, it restores the server.
  virtual Result<> backup(const std::string& path) = 0;

  virtual std::vector<SessionInfo> sessions() = 0;
  // False if there is no such connection, or session. Deleting a session also disconnects its client.
  virtual bool disconnect(std::string_view client_id) = 0;
  virtual bool delete_session(std::string_view client_id) = 0;
  virtual Statistics statistics() = 0;
};

}  // namespace weir::broker
