#include "broker/restore.h"

#include "broker/delivery.h"
#include "broker/priority.h"
#include "broker/records.h"

namespace weir::broker {
namespace {

using Reader = bool (*)(State&, const store::KeyValue&);

Result<> read_space(State& state, store::Store& store, const std::string& space, Reader read) {
  constexpr std::size_t kBatch = 64;
  for (std::string from;;) {
    const std::vector<store::KeyValue> batch = WEIR_TRY(store.scan({space, {}, from, kBatch}));
    for (const store::KeyValue& record : batch) {
      if (!read(state, record)) return fail("the store has a record in '{}' that cannot be read", space);
    }
    if (batch.size() < kBatch) return {};
    from = batch.back().key + '\0';
  }
}

// Records up to the queue's position are either in flight or finished, and still on disk only because
// they share a row with one that is not.
Result<> catch_up(State& state, store::Store& store, Session& session, ChannelId channel) {
  Queue& queue = session.queue(channel);
  const Sequence position = queue.acknowledged_through;
  std::map<Sequence, Entry*> in_flight;
  for (auto& slot : session.window.slots()) {
    if (slot.item.channel == channel) in_flight[slot.item.sequence] = &slot.item;
  }
  while (queue.has_spilled() && queue.loaded_through() < position) {
    store::QueuePage page = WEIR_TRY(store.read_queue(session.queue_id(channel), queue.loaded_through(), 1));
    if (page.through == 0) page.through = queue.logged_through();
    load_page(state, session, channel, page);
    while (queue.next_reliable() != nullptr && queue.next_reliable()->sequence <= position) {
      Entry entry = pop(state, session, queue, *queue.next_reliable());
      if (const auto slot = in_flight.find(entry.sequence); slot != in_flight.end())
        *slot->second = std::move(entry);
    }
  }
  return {};
}

}  // namespace

Result<> restore(State& state, store::Store& store) {
  WEIR_TRY(read_space(state, store, records::kMeta, records::read_next_sequence));
  WEIR_TRY(read_space(state, store, records::kChannels, records::read_channels));
  WEIR_TRY(read_space(state, store, records::kSessions, records::read_session));
  WEIR_TRY(read_space(state, store, records::kSubscriptions, records::read_subscription));
  WEIR_TRY(read_space(state, store, records::kProgress, records::read_progress));
  WEIR_TRY(read_space(state, store, records::kRetained, records::read_retained));
  for (const store::QueueSummary& stored : WEIR_TRY(store.queues())) {
    Session* session = state.find_session(stored.queue >> 8);
    if (session == nullptr) {
      // It was spilled by a session that was not persistent.
      state.journal.release(stored.queue, stored.last);
      continue;
    }
    const auto channel = static_cast<ChannelId>(stored.queue);
    session->queue(channel).spill(stored.last, stored.count, stored.bytes);
    WEIR_TRY(catch_up(state, store, *session, channel));
  }
  for (const auto& [id, session] : state.sessions) {
    for (Queue& queue : session->queues) queue.bypass(queue.acknowledged_through);
  }
  apply_channels(state);
  return {};
}

}  // namespace weir::broker
