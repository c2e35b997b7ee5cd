#include "broker/consumers.h"

#include <algorithm>

#include "broker/condition.h"
#include "broker/delivery.h"
#include "broker/message_check.h"
#include "broker/output.h"
#include "broker/peers.h"
#include "broker/priority.h"
#include "broker/records.h"
#include "broker/routing.h"
#include "broker/sessions.h"

namespace weir::broker {
namespace {

const Entry* next_for_consumer(State& state, Session& session, bool only_urgent) {
  return choose_next(state, session, [&](ChannelId channel) -> const Entry* {
    const Queue& queue = session.queues[channel];
    // The next in order may be on its way from the disk.
    if (session.pauses_publishers() && queue.has_spilled() && queue.next_reliable() == nullptr)
      return nullptr;
    return only_urgent && !has_right_of_way(state, session, channel) ? nullptr : queue.next(true);
  });
}

void take_one(State& state, Session& session, const Entry& next, std::vector<Delivery>& batch) {
  Entry entry = pop(state, session, session.queues[next.channel], next);
  Delivery delivery{std::move(entry.message), entry.logged && session.durable ? entry.sequence : 0,
                    entry.channel};
  if (session.is_peer()) {
    delivery.catches_up = entry.handling.retain;
    delivery.shares = std::move(entry.handling.subscription_ids);
  }
  // A rule sees every message whenever it runs, or replay would differ from the live run.
  if (!session.pauses_publishers()) {
    // A peer is given it all the same: its publisher may be held, and it may replace a retained message.
    if (delivery.message->expires < state.now.wall && !session.is_peer() && !session.local->holding) {
      ++state.counts.messages_expired;
      return;
    }
    ChannelStatistics& channel = state.channels[entry.channel];
    if (!session.is_peer()) channel.count_delivery(state.now.wall - delivery.message->arrival);
    delivery.overtook = session.queues.size() > 1 && oldest_queued(session) < entry.sequence;
    if (channel.settings.deadline > session.tightest_deadline) delivery.yields_to = session.tightest_deadline;
  }
  ++state.counts.messages_sent;
  batch.push_back(std::move(delivery));
}

void acknowledge(State& state, Session& session, Commit::Acknowledgement acknowledgement) {
  Queue& queue = session.queue(acknowledgement.channel);
  const Sequence through = std::min(acknowledgement.through, queue.taken_through());
  if (!session.durable || through <= queue.acknowledged_through) return;
  queue.acknowledged_through = through;
  state.journal.note_progress(session);
  end_holds(state, session, acknowledgement.channel);
}

}  // namespace

Result<Session*> open_local(State& state, ConsumerOptions options) {
  Session* session = state.find_named(options.name, true);
  if (session != nullptr && session->is_attended())
    return fail("the consumer '{}' is open already", options.name);
  if (session != nullptr && !options.durable) end_session(state, *std::exchange(session, nullptr));
  if (session == nullptr) session = &create_session(state, options.name, true);
  session->durable = options.durable;
  session->since = state.now.wall;
  LocalEnd& local = *session->local;
  local.ready = std::make_shared<ReadySignal>();
  local.ready->call = std::move(options.ready);
  local.signalled = session->has_backlog();
  local.pauses_publishers = options.when_behind == ConsumerOptions::WhenBehind::kPausePublishers;
  local.log_qos0 = options.durable && options.log_qos0;
  set_only_here(state, *session, options.only_here || options.peer);
  if (options.peer) state.subscriptions.add_peer(*session);
  local.divert = std::move(options.divert);
  if (local.divert) state.cluster.diverter = session;
  if (options.interest_changed) {
    local.interest_changed = state.cluster.interest_watchers.emplace_back(std::make_shared<ReadySignal>());
    local.interest_changed->call = std::move(options.interest_changed);
  }
  state.journal.note_record(*session);
  pump(state, *session);
  return session;
}

void close_local(State& state, Session& session) {
  session.local->ready = nullptr;
  if (state.cluster.diverter == &session) state.cluster.diverter = nullptr;
  std::erase(state.cluster.interest_watchers, std::exchange(session.local->interest_changed, nullptr));
  set_holding(state, session, false);
  resume_publishers(state);
  if (!session.durable) return end_session(state, session);
  unload(state, session);
}

Result<> check_filters(std::span<const std::string> filters) {
  for (const std::string& filter : filters) {
    const auto parsed = parse_filter(filter, true);
    if (!parsed) return fail("'{}' is not a topic filter", filter.substr(0, 200));
    WEIR_TRY(compile_condition(parsed->condition()));
  }
  return {};
}

Result<> change_local_filters(State& state, Session& session, std::span<const std::string> add,
                              std::span<const std::string> remove) {
  for (const std::string& filter : remove) {
    if (remove_subscription(state, session, filter))
      records::erase_subscription(state.journal, session, filter);
  }
  for (const std::string& filter : add) {
    if (session.subscriptions.contains(filter)) continue;
    const Subscription wanted{{2, true}, 0, parse_filter(filter, true).value().condition()};
    records::put_subscription(state.journal, filter,
                              *WEIR_TRY(compile_and_subscribe(state, session, filter, wanted)));
  }
  return {};
}

void take_local(State& state, Session& session, std::vector<Delivery>& batch, std::size_t limit,
                bool only_urgent) {
  session.local->signalled = true;
  while (batch.size() < limit) {
    const Entry* next = next_for_consumer(state, session, only_urgent);
    if (next == nullptr) break;
    take_one(state, session, *next, batch);
  }
  pump(state, session);
  if (batch.empty()) {
    session.local->signalled = false;
  } else if (session.pauses_publishers() &&
             session.total(&Queue::bytes) < state.settings.queue_memory_bytes / 2) {
    resume_publishers(state);
  }
}

Result<> check_commit(const Commit& commit) {
  for (const Message& message : commit.messages) WEIR_TRY(check_message(message));
  for (const store::Change& change : commit.changes) {
    if (change.space.starts_with("broker.")) return fail("the space '{}' is the broker's own", change.space);
  }
  return {};
}

void apply_commit(State& state, Commit& commit, Session* from) {
  for (std::size_t i = 0; i < commit.messages.size(); ++i) {
    Message& message = commit.messages[i];
    if (message.arrival == 0) message.arrival = state.now.wall;
    if (message.origin.empty()) {
      publish(state, message, from);
    } else {
      publish_forwarded(state, message, from,
                        i < commit.forwarded.size() ? commit.forwarded[i] : Commit::Forwarded());
    }
  }
  if (from != nullptr) {
    for (const Commit::Acknowledgement& acknowledgement : commit.acknowledgements)
      acknowledge(state, *from, acknowledgement);
  }
  for (store::Change& change : commit.changes) state.journal.change(std::move(change));
  if (commit.on_durable) state.journal.on_durable(std::move(commit.on_durable));
}

bool is_congested(const State& state, const Session* asker) {
  return state.journal.refuses() || is_disk_behind(state) ||
         std::ranges::any_of(state.consumer_names, [&](const auto& named) {
           return named.second != asker && is_behind(state, *named.second);
         });
}

}  // namespace weir::broker
