#pragma once

#include <array>
#include <deque>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "broker/channels.h"
#include "broker/client.h"
#include "broker/journal.h"
#include "broker/match_jobs.h"
#include "broker/retained.h"
#include "broker/settings.h"
#include "broker/statistics.h"
#include "broker/tap.h"

namespace weir::broker {

struct Now {
  Instant instant = 0;
  Timestamp wall = 0;
};

struct Timer {
  enum class Kind : std::uint8_t { kClient, kSession, kSystemTopics };

  Instant due;
  Kind kind;
  std::uint64_t id;

  auto operator<=>(const Timer&) const = default;
};

struct LoadAverage {
  std::uint64_t total = 0;
  std::array<double, 3> averages{};
};

struct PasswordCheck {
  std::uint64_t client;
  std::optional<std::string> username;
  std::optional<std::string> password;
};

// See peers.h.
struct ClusterState {
  struct Subscribers {
    int all = 0;
    int attended = 0;  // Counted only for shared subscriptions.
  };
  std::map<std::string, Subscribers> interest;
  std::vector<std::shared_ptr<ReadySignal>> interest_watchers;

  int holders = 0;
  std::map<Sequence, int> holds;  // How many consumers have yet to acknowledge each message.
  Sequence last_held = 0;

  Retained removals;
  const Session* diverter = nullptr;
};

// All that the broker knows. The functions that work on it do no I/O and read no clock: they take input
// and `now`, and leave their effects in outboxes, the journal and the lists below. The stages are
//   inbound, handshake: packets in        sessions: their life cycle        routing: who gets a message
//   delivery: queues to packets out       persistence, restore: to and from the store
//   matching: content filters             priority, overflow: what channels do to queues
struct State {
  // Asks the client's transport to look at it: it has output, is closed, or is paused or resumed.
  void notice(Client& client) {
    if (client.noticed) return;
    client.noticed = true;
    if (attention[client.shard].empty()) shards_to_wake.push_back(client.shard);
    attention[client.shard].push_back(&client);
  }

  // `slot` is where the timer's owner keeps its time.
  void set_timer(Instant& slot, Timer timer) {
    if (slot != kNever) timers.erase({slot, timer.kind, timer.id});
    slot = timer.due;
    if (slot != kNever) timers.insert(timer);
  }
  Instant next_timer() const { return timers.empty() ? kNever : timers.begin()->due; }

  Client* find_client(std::uint64_t id) const {
    const auto found = clients.find(id);
    return found == clients.end() ? nullptr : found->second;
  }
  Session* find_session(SessionId id) const {
    const auto found = sessions.find(id);
    return found == sessions.end() ? nullptr : found->second.get();
  }

  using Names = std::unordered_map<std::string_view, Session*>;
  Names& names(bool local) { return local ? consumer_names : client_names; }
  Session* find_named(std::string_view name, bool local) {
    const auto found = names(local).find(name);
    return found == names(local).end() ? nullptr : found->second;
  }

  Settings settings;
  std::shared_ptr<const access::Policy> policy = std::make_shared<access::Policy>();
  Now now;
  Instant started = 0;
  Statistics counts;
  Sequence next_sequence = 1;
  std::uint64_t work = 0;  // Deliveries and steps through retained topics, which is what takes time.
  std::uint64_t next_client = 1;
  std::string assigned_id_prefix =
      "weir-";  // Should be unguessable, so that nobody takes over such a session.

  std::unordered_map<std::uint64_t, Client*> clients;
  std::unordered_map<SessionId, std::unique_ptr<Session>> sessions;
  Names client_names;
  Names consumer_names;
  SubscriptionIndex subscriptions;
  ContentIndex content;
  MatchJobs jobs;
  Channels channels;
  Retained retained;
  ClusterState cluster;
  std::unique_ptr<Tap> tap;  // Null while nobody looks.
  Journal journal;
  std::set<Timer> timers;
  Instant system_timer = kNever;
  std::map<std::string, LoadAverage> loads;
  std::vector<std::uint64_t> awaiting_commit;                       // Clients.
  std::set<std::uint64_t> paused;                                   // Clients that wait for room.
  std::set<std::pair<std::uint32_t, std::uint64_t>> input_holders;  // Bytes and client.

  // Effects for the threads around it.
  std::vector<std::vector<Client*>> attention;  // By shard.
  std::vector<std::size_t> shards_to_wake;
  std::vector<std::shared_ptr<ReadySignal>> ready_consumers;
  std::deque<PasswordCheck> password_checks;

  // Kept only so that the hot path does not allocate.
  Matches matches;
  std::vector<const Entry*> heads;
  std::string inbound_properties;
  std::string outbound_properties;
  std::array<std::string, 2> common_packets;  // Before MQTT 5, and in it.
};

}  // namespace weir::broker
