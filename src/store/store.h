#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "store/database.h"
#include "store/transaction.h"

namespace weir::store {

// Where the store's bytes go. Tests give one that fills up or forgets.
struct Disk {
  struct Space {
    std::uint64_t free_bytes = UINT64_MAX / 2;
    std::uint64_t total_bytes = UINT64_MAX / 2;
  };

  std::string vfs;  // SQLite's name for it; empty for the real one.
  std::function<Space()> space = [] { return Space(); };
  std::function<void(std::uint64_t commits)> on_commit = [](std::uint64_t) {};
};

struct Usage {
  std::uint64_t bytes = 0;
  bool nearly_full = false;  // What is left is needed for deleting, and for what was accepted already.
};

// The message log and the key-value spaces, in one SQLite file. Any thread may call it; calls take
// turns, and wait for the disk.
class Store {
 public:
  // Format 1 is a case of 2, with retained messages under other keys, so only its number has to change.
  static constexpr std::uint64_t kFormatVersion = 2;

  struct OpenError {
    std::string message;
    bool damaged = false;
  };
  // Reads the whole file once, to check it.
  static tl::expected<std::unique_ptr<Store>, OpenError> open(const std::string& path, Disk disk);

  Store(const std::string& path, Disk disk) : disk_(std::move(disk)), database_(path, disk_.vfs) {}

  // Durable on success. After a failure nothing has changed, and it may be tried again.
  Result<> commit(const Transaction& transaction);

  // How many there have been in the life of the file. Not while another thread commits.
  std::uint64_t commits() const { return commits_; }

  Result<QueuePage> read_queue(QueueId queue, std::uint64_t after, std::size_t max_bytes);
  Result<std::vector<QueueSummary>> queues();

  Result<std::optional<std::string>> read(const std::string& space, const std::string& key);
  Result<std::vector<KeyValue>> scan(const Scan& scan);

  Result<Usage> usage();
  // Copies a little at a time, so that commits go on.
  Result<> backup(const std::string& path);

 private:
  std::optional<OpenError> prepare();
  std::optional<std::string> find_damage();
  void apply(const Change& change);
  void return_free_pages();

  std::mutex mutex_;
  Disk disk_;
  Database database_;
  std::uint64_t commits_ = 0;
  bool has_older_format_ = false;  // Until the first commit, since opening writes nothing.
};

}  // namespace weir::store
