#include "store/data_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <filesystem>

#include "base/log.h"

namespace weir::store {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDamagedPrefix = "damaged-";

// SQLite takes a write-ahead log that is damaged in the middle for one that ends there, and an emptied
// file for a new one. So the lock file holds the number of commits, written after each and never synced:
// it can be behind the store, but only damage puts it ahead.
void note_commits(int lock, std::uint64_t commits) {
  [[maybe_unused]] const ssize_t written = pwrite(lock, &commits, sizeof commits, 0);
}

std::uint64_t noted_commits(int lock) {
  std::uint64_t commits = 0;
  return pread(lock, &commits, sizeof commits, 0) == sizeof commits ? commits : 0;
}

Disk real_disk(const std::string& folder, int lock) {
  const auto space = [folder] {
    struct statvfs status{};
    if (statvfs(folder.c_str(), &status) != 0 || status.f_blocks == 0) return Disk::Space();
    return Disk::Space{status.f_bavail * status.f_frsize, status.f_blocks * status.f_frsize};
  };
  return {{}, space, [lock](std::uint64_t commits) { note_commits(lock, commits); }};
}

Result<Descriptor> lock_folder(const std::string& path) {
  std::error_code error;
  if (fs::create_directories(path, error)) {
    fs::permissions(path, fs::perms::owner_all, error);
    WEIR_TRY(sync_folder(path + "/.."));
  }
  if (error) return fail("cannot make the data folder '{}': {}", path, error.message());
  Descriptor lock(::open((path + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock) return fail_on_file("use the data folder", path);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno != EWOULDBLOCK) return fail_on_file("lock the data folder", path);
  return fail("the data folder '{}' is in use by another Weir server", path);
}

enum class Keep : std::uint8_t { kByMoving, kByCopying };

Result<> set_aside(const std::string& folder, const std::string& damage, Keep keep) {
  const std::string aside = fmt::format("{}/{}{}", folder, kDamagedPrefix, wall_now());
  std::error_code error;
  fs::create_directory(aside, error);
  for (const char* name : {"/weir.db-wal", "/weir.db"}) {
    if (error || !file_exists(folder + name)) continue;
    if (keep == Keep::kByMoving) fs::rename(folder + name, aside + name, error);
    if (keep == Keep::kByCopying) fs::copy_file(folder + name, aside + name, error);
  }
  if (error)
    return fail("the store in '{}' is damaged ({}) and cannot be kept aside: {}", folder, damage,
                error.message());
  log::error("the store is damaged ({}); it is kept in '{}', and the server starts with {}", damage, aside,
             keep == Keep::kByMoving ? "an empty one" : "what is left");
  return sync_folder(folder);
}

std::uintmax_t size_or_zero(const std::string& file) {
  std::error_code missing;
  const std::uintmax_t size = fs::file_size(file, missing);
  return missing ? 0 : size;
}

Result<std::unique_ptr<Store>> open_store(const std::string& folder, int lock) {
  const std::string file = fs::absolute(folder + "/weir.db");
  std::uint64_t expected_commits = noted_commits(lock);
  const auto start_afresh = [&](const std::string& damage) {
    expected_commits = 0;
    return set_aside(folder, damage, Keep::kByMoving);
  };
  // SQLite would take a file of 0 or 1 bytes for a new one, and delete its write-ahead log.
  if (size_or_zero(file) <= 1 && (expected_commits > 0 || size_or_zero(file + "-wal") > 0))
    WEIR_TRY(start_afresh("the file is empty or gone"));
  const auto open = [&] {
    // SQLite would let everyone read the files that it makes. It reports any failure here itself.
    {
      const Descriptor made(::open(file.c_str(), O_CREAT | O_RDONLY | O_CLOEXEC, 0600));
    }
    return Store::open(file, real_disk(folder, lock));
  };
  auto store = open();
  if (!store && store.error().damaged) {
    WEIR_TRY(start_afresh(store.error().message));
    store = open();
  }
  if (!store) return fail("cannot open the store '{}': {}", file, store.error().message);
  const std::uint64_t commits = (*store)->commits();
  if (commits < expected_commits) {
    WEIR_TRY(set_aside(folder, fmt::format("its last {} commits are missing", expected_commits - commits),
                       Keep::kByCopying));
    // Closing any descriptor of a file, as copying does, drops the process's POSIX locks on it, SQLite's too.
    store->reset();
    store = open();
    if (!store) return fail("cannot open the store '{}': {}", file, store.error().message);
  }
  note_commits(lock, commits);
  return std::move(*store);
}

std::size_t count_damaged(const std::string& folder) {
  std::size_t count = 0;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().filename().string().starts_with(kDamagedPrefix)) ++count;
  }
  return count;
}

}  // namespace

Result<DataFolder> DataFolder::open(const std::string& path) {
  Descriptor lock = WEIR_TRY(lock_folder(path));
  std::unique_ptr<Store> store = WEIR_TRY(open_store(path, lock.get()));
  WEIR_TRY(sync_folder(path));
  return DataFolder{std::move(lock), std::move(store), count_damaged(path)};
}

}  // namespace weir::store
