#pragma once

#include <memory>

#include "broker/local.h"
#include "connectors/sink_queue.h"

// What the file and HTTP workers both do with the store.
namespace weir::connectors {

// Waits for the disk if the queue did not keep the parcel in memory.
Result<std::shared_ptr<const Parcel>> load_parcel(broker::LocalBroker& broker, const std::string& rule,
                                                  const SinkQueue::Entry& entry);

// Commits, as one, `changes` and the erasure of what has left the queue.
void commit_progress(broker::LocalBroker& broker, SinkQueue& queue, std::vector<store::Change> changes = {});

}  // namespace weir::connectors
