#include "broker/records.h"

#include "base/log.h"
#include "base/stored_ranges.h"
#include "broker/condition.h"
#include "broker/peers.h"
#include "broker/sessions.h"

namespace weir::broker::records {
namespace {

using store::Change;

enum ConsumerFlag : std::uint8_t { kLogQos0 = 1, kOnlyHere = 2, kPeer = 4 };

// A session's id is a sequence number, and shares a queue's signed 64 bits with a channel.
constexpr Sequence kSequenceLimit = Sequence{1} << 55;
constexpr std::uint32_t kLargestSubscriptionId = 268'435'455;

std::string subscription_key(const Session& session, std::string_view text) {
  return store::ordered_key(session.id).append(text);
}

// Zero, which no session has, if the key is too short.
SessionId id_in(std::string_view key) { return __builtin_bswap64(ByteReader(key).fixed<SessionId>()); }

template <typename Write>
std::string encoded(Write write) {
  std::string bytes;
  ByteWriter out(bytes);
  write(out);
  return bytes;
}

void write_will(ByteWriter& out, const Will& will) {
  write_message(out, *will.message);
  out.fixed(will.delay_seconds);
  out.fixed(will.expiry_seconds.has_value());
  if (will.expiry_seconds) out.fixed(*will.expiry_seconds);
}

std::unique_ptr<Will> read_will(ByteReader& in) {
  auto will = std::make_unique<Will>(Will{share(read_message(in)), in.fixed<std::uint32_t>()});
  if (in.fixed<bool>()) will->expiry_seconds = in.fixed<std::uint32_t>();
  return will;
}

void write_session(ByteWriter& out, const Session& session) {
  out.text(session.name);
  out.fixed(session.local != nullptr);
  if (const LocalEnd* local = session.local.get()) {
    return out.fixed<std::uint8_t>((local->log_qos0 ? kLogQos0 : 0) | (local->only_here ? kOnlyHere : 0) |
                                   (local->peer ? kPeer : 0));
  }
  out.fixed(session.username.has_value());
  if (session.username) out.text(*session.username);
  out.fixed(session.expiry_seconds);
  out.fixed(session.client != nullptr ? kNever : session.since);
  out.fixed(session.will != nullptr);
  if (session.will) write_will(out, *session.will);
}

void write_progress(ByteWriter& out, const Session& session) {
  out.varint(session.queues.size());
  for (const Queue& queue : session.queues) out.varint(session.position(queue));
  out.fixed(session.window.first_id());
  out.varint(session.window.slots().size());
  for (const auto& slot : session.window.slots()) {
    out.fixed(slot.awaiting);
    out.fixed(slot.item.channel);
    out.varint(slot.item.sequence);
  }
  out.varint(session.unreleased.size());
  for (const std::uint16_t packet_id : session.unreleased) out.fixed(packet_id);
}

void release_finished(store::Transaction& transaction, Session& session) {
  for (std::size_t channel = 0; channel < session.queues.size(); ++channel) {
    Queue& queue = session.queues[channel];
    Sequence through = session.position(queue);
    for (const auto& slot : session.window.slots()) {
      if (slot.item.message && slot.item.channel == channel)
        through = std::min(through, slot.item.sequence - 1);
    }
    if (through <= queue.released_through) continue;
    queue.released_through = through;
    transaction.releases.push_back({session.queue_id(channel), through});
  }
}

void seal_session(store::Transaction& transaction, Session& session) {
  const std::string key = store::ordered_key(session.id);
  if (std::exchange(session.record_changed, false)) {
    transaction.changes.push_back(
        Change::put(kSessions, key, encoded([&](auto& out) { write_session(out, session); })));
  }
  if (!std::exchange(session.progress_changed, false)) return;
  release_finished(transaction, session);
  if (!session.durable) return;
  transaction.changes.push_back(
      Change::put(kProgress, key, encoded([&](auto& out) { write_progress(out, session); })));
}

// Keys are numbers that grow, so that a commit of new topics writes a few pages of the index, where topics in
// random order would write one each. In format 1 the key was the topic, which never starts with a zero byte
// as these do, and such a record keeps its key.
void put_retained(State& state, store::Transaction& transaction, Retained::Kept& kept,
                  const Message& message) {
  if (kept.stored_key.empty()) kept.stored_key = store::ordered_key(state.next_sequence++);
  transaction.changes.push_back(
      Change::put(kRetained, kept.stored_key, encoded([&](auto& out) { write_message(out, message); })));
}

void seal_retained(State& state, Group& group) {
  for (Retained* messages : {&state.retained, &state.cluster.removals}) {
    for (std::string& key : messages->take_unused_keys())
      group.transaction.changes.push_back(Change::erase(kRetained, std::move(key)));
  }
  for (const std::string& topic : group.retained_topics) {
    if (Retained::Kept* kept = state.retained.entry(topic)) {
      put_retained(state, group.transaction, *kept, *kept->message);
    } else if (Retained::Kept* removal = state.cluster.removals.entry(topic)) {
      const Message& noted = *removal->message;
      put_retained(state, group.transaction, *removal,
                   {.topic = topic, .arrival = noted.arrival, .origin = noted.origin});
    }
  }
}

}  // namespace

void put_subscription(Journal& journal, std::string_view text, const Subscription& subscription) {
  if (!subscription.session->durable) return;
  journal.change(
      Change::put(kSubscriptions, subscription_key(*subscription.session, text), encoded([&](auto& out) {
                    out.fixed(subscription.options.qos);
                    out.fixed(subscription.options.no_local);
                    out.fixed(subscription.options.retain_as_published);
                    out.varint(subscription.identifier);
                    out.text(subscription.condition);
                  })));
}

void erase_subscription(Journal& journal, const Session& session, std::string_view text) {
  if (session.durable) journal.change(Change::erase(kSubscriptions, subscription_key(session, text)));
}

void erase_session(Journal& journal, const Session& session) {
  for (std::size_t channel = 0; channel < session.queues.size(); ++channel) {
    if (session.queues[channel].logged_through() > 0) journal.release(session.queue_id(channel), UINT64_MAX);
  }
  if (!session.durable) return;
  const std::string key = store::ordered_key(session.id);
  journal.change(Change::erase(kSessions, key));
  journal.change(Change::erase(kProgress, key));
  journal.change(Change::erase_prefix(kSubscriptions, key));
}

void put_channels(State& state) {
  state.journal.change(Change::put(kChannels, "layout", encoded([&](auto& out) {
                                     out.text(state.channels.stored_layout);
                                     out.varint(state.channels.layout_since);
                                   })));
}

Group seal(State& state) {
  Group group = state.journal.seal();
  store::Transaction& transaction = group.transaction;
  for (const SessionId id : group.sessions) {
    if (Session* session = state.find_session(id)) seal_session(transaction, *session);
  }
  seal_retained(state, group);
  if (!transaction.empty()) {
    transaction.changes.push_back(
        Change::put(kMeta, kNextSequenceKey, encoded([&](auto& out) { out.varint(state.next_sequence); })));
  }
  return group;
}

bool read_next_sequence(State& state, const store::KeyValue& record) {
  state.next_sequence = ByteReader(record.value).varint();
  return record.key == kNextSequenceKey && state.next_sequence > 0 && state.next_sequence < kSequenceLimit;
}

bool read_channels(State& state, const store::KeyValue& record) {
  ByteReader in(record.value);
  state.channels.stored_layout = in.text();
  state.channels.layout_since = in.varint();
  return in.ok();
}

bool read_session(State& state, const store::KeyValue& record) {
  ByteReader in(record.value);
  const std::string_view name = in.text();
  const bool local = in.fixed<bool>();
  const SessionId id = id_in(record.key);
  if (id == 0 || id >= state.next_sequence || record.key.size() != sizeof id || state.find_named(name, local))
    return false;
  Session& session = create_session(state, name, local, id);
  session.durable = true;
  if (session.local) {
    const auto flags = in.fixed<std::uint8_t>();
    session.local->log_qos0 = (flags & kLogQos0) != 0;
    session.local->only_here = (flags & kOnlyHere) != 0;
    if ((flags & kPeer) != 0) state.subscriptions.add_peer(session);
    return in.ok();
  }
  if (in.fixed<bool>()) session.username = in.text();
  session.expiry_seconds = in.fixed<std::uint32_t>();
  // A client that was connected when the server died is taken to have left at the restart.
  const Timestamp left = read_moment(in, kNever);
  if (left == kNever) state.journal.note_record(session);
  session.since = std::min(left, state.now.wall);
  session.left = state.now.instant - (state.now.wall - session.since);
  if (in.fixed<bool>()) replace_will(state, session, read_will(in));
  refresh_permissions(state, session);
  schedule_absence(state, session);
  return in.ok();
}

bool read_subscription(State& state, const store::KeyValue& record) {
  Session* session = state.find_session(id_in(record.key));
  if (session == nullptr) return false;
  const std::string_view text = std::string_view(record.key).substr(sizeof(SessionId));
  ByteReader in(record.value);
  const Subscription subscription{{in.fixed<std::uint8_t>(), in.fixed<bool>(), in.fixed<bool>()},
                                  static_cast<std::uint32_t>(in.varint()),
                                  std::string(in.text())};
  if (!in.ok() || !parse_filter(text, session->local != nullptr) || subscription.options.qos > 2 ||
      subscription.identifier > kLargestSubscriptionId)
    return false;
  if (const auto added = compile_and_subscribe(state, *session, text, subscription); !added)
    log::error("'{}' has lost its subscription to '{}': {}", session->name, text, added.error().message);
  return true;
}

bool read_progress(State& state, const store::KeyValue& record) {
  Session* session = state.find_session(id_in(record.key));
  if (session == nullptr) return false;
  ByteReader in(record.value);
  session->queues.resize(in.count());
  for (Queue& queue : session->queues) queue.acknowledged_through = in.varint();
  const auto first_id = in.fixed<std::uint16_t>();
  if (first_id == 0 || session->queues.size() > std::size_t{1} << 8 * sizeof(ChannelId)) return false;
  session->window = mqtt::SendWindow<Entry>(first_id);
  for (std::size_t slots = in.count(); slots > 0; --slots) {
    const auto awaiting = in.fixed<mqtt::Awaiting>();
    Entry entry;
    entry.channel = in.fixed<ChannelId>();
    entry.sequence = in.varint();
    if (awaiting > mqtt::Awaiting::kPubcomp) return false;
    session->window.add(std::move(entry), awaiting);
  }
  session->unreleased.resize(in.count());
  for (std::uint16_t& packet_id : session->unreleased) packet_id = in.fixed<std::uint16_t>();
  return in.ok() && std::ranges::is_sorted(session->unreleased);
}

bool read_retained(State& state, const store::KeyValue& record) {
  ByteReader in(record.value);
  const Message message = read_message(in);
  if (!in.ok()) return false;
  message.payload.empty() ? note_removal(state, message, record.key)
                          : state.retained.keep(message, record.key);
  return true;
}

}  // namespace weir::broker::records
