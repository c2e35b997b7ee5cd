#pragma once

#include <atomic>
#include <map>
#include <string>
#include <thread>

#include "broker/local.h"
#include "connectors/sink_file.h"
#include "connectors/sink_worker.h"
#include "net/waker.h"

namespace weir::connectors {

// Appends parcels to files, exactly once. A file's length is in the store before anything is added to it, and
// its new length is committed together with the erasure of those parcels. So after a crash, whatever lies
// beyond the stored length is still queued, and is cut off and written again.
class FileWorker final : public SinkWorker {
 public:
  static constexpr std::size_t kMaxOpenFiles = 64;

  FileWorker(broker::LocalBroker& broker, SinkQueue& queue) : broker_(broker), queue_(queue) {}
  // Writes all that is due before it returns.
  ~FileWorker() override;

  void recover(const Parcel& parcel) override;
  Result<> start() override;

 private:
  struct Write {
    const SinkQueue::Job* job;
    SinkFile file;
    std::string bytes;
    std::size_t parcels = 0;
  };

  void run();
  void deliver(const std::vector<SinkQueue::Job>& jobs, Instant now);
  Result<Write> prepare(const SinkQueue::Job& job);
  Result<SinkFile> open_with_room(const Parcel& first);
  Result<> store_marks(const std::vector<Write>& writes);
  void sweep(const Parcel& parcel, bool just_rotated);
  void forget_marks();

  broker::LocalBroker& broker_;
  SinkQueue& queue_;
  // For each path, the most that the parcels of an earlier run could have added.
  std::map<std::string, std::uint64_t> queued_bytes_;
  std::map<std::string, FileMark> marks_;  // As committed.
  std::map<std::string, Instant> next_sweeps_;
  net::Waker waker_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace weir::connectors
