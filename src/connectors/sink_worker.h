#pragma once

#include <memory>

#include "broker/local.h"
#include "connectors/sink_queue.h"

namespace weir::connectors {

// Delivers one kind of sink's parcels from its queue, on a thread of its own.
class SinkWorker {
 public:
  virtual ~SinkWorker() = default;
  // Is shown each parcel that an earlier run left queued, before start().
  virtual void recover(const Parcel&) {}
  virtual Result<> start() = 0;
  virtual void set_secrets(const Secrets&) {}
  // Whether the options can work with the secrets that there are now.
  virtual Result<> check(const SinkOptions&) const { return {}; }
};

// Waits for the disk if the queue did not keep the parcel in memory.
Result<std::shared_ptr<const Parcel>> load_parcel(broker::LocalBroker& broker, const std::string& rule,
                                                  const SinkQueue::Entry& entry);

// Commits, as one, `changes` and the erasure of what has left the queue.
void commit_progress(broker::LocalBroker& broker, SinkQueue& queue, std::vector<store::Change> changes = {});

}  // namespace weir::connectors
