#pragma once

#include <sqlite3.h>

#include <atomic>
#include <cstring>
#include <map>
#include <memory>
#include <random>
#include <string>

#include "store/store.h"

namespace weir {

// A disk in memory, as a SQLite VFS, that can fill up and lose power. It must outlive its stores.
class FakeDisk {
 public:
  FakeDisk() : vfs_(*sqlite3_vfs_find(nullptr)) {
    vfs_.zName = name_.c_str();
    vfs_.pAppData = this;
    vfs_.szOsFile = sizeof(Handle);
    vfs_.xOpen = open;
    vfs_.xDelete = [](sqlite3_vfs* vfs, const char* path, int) {
      if (!of(vfs).spend_power()) return SQLITE_IOERR_DELETE;
      of(vfs).files_.erase(path);
      return SQLITE_OK;
    };
    vfs_.xAccess = [](sqlite3_vfs* vfs, const char* path, int, int* exists) {
      *exists = of(vfs).files_.contains(path) && !of(vfs).files_[path].bytes.empty();
      return SQLITE_OK;
    };
    sqlite3_vfs_register(&vfs_, 0);
  }
  FakeDisk(const FakeDisk&) = delete;
  ~FakeDisk() { sqlite3_vfs_unregister(&vfs_); }

  std::unique_ptr<store::Store> open_store() { return try_open_store().value(); }
  decltype(store::Store::open({}, {})) try_open_store() { return store::Store::open(kPath, {name_}); }
  std::string& database_file() { return files_[kPath].bytes; }

  // Every operation after that many fails, until the power is restored.
  void cut_power_after(long operations) { power_ = operations; }
  // Each sector written since the last sync has reached the disk or not, by chance.
  void restore_power(std::mt19937& random) {
    for (auto& [path, file] : files_) {
      std::string kept = file.synced;
      if (random() % 2 == 0) kept.resize(file.bytes.size());
      const unsigned share = random() % 5;  // In quarters, so that all or none is likely too.
      for (std::size_t at = 0; at < std::min(kept.size(), file.bytes.size()); at += kSectorBytes) {
        if (random() % 4 < share) file.bytes.copy(&kept[at], std::min(kSectorBytes, kept.size() - at), at);
      }
      file.bytes = file.synced = kept;
    }
    power_ = -1;
  }

  std::atomic<bool> full = false;  // Refuses every write, as a copy-on-write file system does.
  std::atomic<bool> ignores_syncs = false;
  std::atomic<int> syncs = 0;

 private:
  static constexpr const char* kPath = "/fake/weir.db";
  static constexpr std::size_t kSectorBytes = 512;

  struct File {
    std::string bytes;
    std::string synced;
  };
  struct Handle : sqlite3_file {
    FakeDisk* disk;
    File* file;
  };

  static FakeDisk& of(sqlite3_vfs* vfs) { return *static_cast<FakeDisk*>(vfs->pAppData); }
  static FakeDisk& disk(sqlite3_file* handle) { return *static_cast<Handle*>(handle)->disk; }
  static File& file(sqlite3_file* handle) { return *static_cast<Handle*>(handle)->file; }

  bool spend_power() {
    if (power_ == 0) return false;
    if (power_ > 0) --power_;
    return true;
  }

  static int read(sqlite3_file* handle, void* data, int size, sqlite3_int64 offset) {
    const std::string& bytes = file(handle).bytes;
    std::memset(data, 0, size);
    const auto copied =
        bytes.copy(static_cast<char*>(data), size, std::min<std::size_t>(offset, bytes.size()));
    return static_cast<int>(copied) == size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
  }

  static int write(sqlite3_file* handle, const void* data, int size, sqlite3_int64 offset) {
    if (!disk(handle).spend_power()) return SQLITE_IOERR_WRITE;
    if (disk(handle).full) return SQLITE_FULL;
    std::string& bytes = file(handle).bytes;
    bytes.resize(std::max<std::size_t>(bytes.size(), offset + size));
    std::memcpy(&bytes[offset], data, size);
    return SQLITE_OK;
  }

  static int truncate(sqlite3_file* handle, sqlite3_int64 size) {
    if (!disk(handle).spend_power()) return SQLITE_IOERR_TRUNCATE;
    file(handle).bytes.resize(size);
    return SQLITE_OK;
  }

  static int sync(sqlite3_file* handle, int) {
    if (!disk(handle).spend_power()) return SQLITE_IOERR_FSYNC;
    ++disk(handle).syncs;
    if (!disk(handle).ignores_syncs) file(handle).synced = file(handle).bytes;
    return SQLITE_OK;
  }

  static int open(sqlite3_vfs* vfs, const char* path, sqlite3_file* handle, int, int*) {
    const auto succeed = [](sqlite3_file*, auto...) { return SQLITE_OK; };
    static const sqlite3_io_methods methods = {
        .iVersion = 1,
        .xClose = succeed,
        .xRead = read,
        .xWrite = write,
        .xTruncate = truncate,
        .xSync = sync,
        .xFileSize =
            [](sqlite3_file* handle, sqlite3_int64* size) {
              *size = static_cast<sqlite3_int64>(file(handle).bytes.size());
              return SQLITE_OK;
            },
        .xLock = succeed,
        .xUnlock = succeed,
        .xCheckReservedLock = [](sqlite3_file*, int* reserved) { return *reserved = 0; },
        .xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; },
        .xSectorSize = [](sqlite3_file*) { return static_cast<int>(kSectorBytes); },
        .xDeviceCharacteristics = [](sqlite3_file*) { return SQLITE_IOCAP_POWERSAFE_OVERWRITE; }};
    new (handle) Handle{{&methods}, &of(vfs), &of(vfs).files_[path]};
    return SQLITE_OK;
  }

  std::string name_ = fmt::format("fake-{}", reinterpret_cast<std::uintptr_t>(this));
  sqlite3_vfs vfs_;
  std::map<std::string, File> files_;
  long power_ = -1;
};

}  // namespace weir
