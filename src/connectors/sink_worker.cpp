#include "connectors/sink_worker.h"

#include "base/check.h"

namespace weir::connectors {

Result<std::shared_ptr<const Parcel>> load_parcel(broker::LocalBroker& broker, const std::string& rule,
                                                  const SinkQueue::Entry& entry) {
  if (entry.parcel) return entry.parcel;
  const auto stored = WEIR_TRY(broker.read(kParcelSpace, parcel_key(rule, entry.id)));
  if (!stored) return fail("queued output is no longer in the store");
  Parcel parcel = WEIR_TRY(decode_parcel(*stored));
  return std::make_shared<const Parcel>(std::move(parcel));
}

void commit_progress(broker::LocalBroker& broker, SinkQueue& queue, std::vector<store::Change> changes) {
  for (store::Change& erasure : queue.take_erasures()) changes.push_back(std::move(erasure));
  if (!changes.empty()) WEIR_CHECK(broker.commit({.changes = std::move(changes)}));
}

}  // namespace weir::connectors
