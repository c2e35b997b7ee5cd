#include "store/data_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include <filesystem>

#include "base/log.h"

namespace weir::store {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDamagedPrefix = "damaged-";

Disk real_disk(const std::string& folder) {
  return {{}, [folder] {
            struct statvfs status{};
            if (statvfs(folder.c_str(), &status) != 0 || status.f_blocks == 0) return Disk::Space();
            return Disk::Space{status.f_bavail * status.f_frsize, status.f_blocks * status.f_frsize};
          }};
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

Result<> set_aside(const std::string& folder, const std::string& damage) {
  const std::string aside = fmt::format("{}/{}{}", folder, kDamagedPrefix, wall_now());
  std::error_code error;
  fs::create_directory(aside, error);
  for (const char* name : {"/weir.db-wal", "/weir.db"}) {
    if (!error && file_exists(folder + name)) fs::rename(folder + name, aside + name, error);
  }
  if (error)
    return fail("the store in '{}' is damaged ({}) and cannot be moved: {}", folder, damage, error.message());
  log::error("the store is damaged ({}); it is kept in '{}', and the server starts with an empty one", damage,
             aside);
  return sync_folder(folder);
}

// SQLite would take a file that was cut to nothing for a new one. The lock file is empty until there
// has been a store, which tells the two apart.
bool was_emptied(const std::string& folder) {
  std::error_code ignored;
  return fs::file_size(folder + "/weir.db", ignored) == 0 && fs::file_size(folder + "/lock", ignored) > 0;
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
  const std::string file = fs::absolute(path + "/weir.db");
  if (was_emptied(path)) WEIR_TRY(set_aside(path, "the file is empty"));
  auto store = Store::open(file, real_disk(path));
  if (!store && store.error().damaged) {
    WEIR_TRY(set_aside(path, store.error().message));
    store = Store::open(file, real_disk(path));
  }
  if (!store) return fail("cannot open the store '{}': {}", file, store.error().message);
  std::error_code ignored;  // The marker only sharpens a diagnosis.
  fs::resize_file(path + "/lock", 1, ignored);
  WEIR_TRY(sync_folder(path));
  return DataFolder{std::move(lock), std::move(*store), count_damaged(path)};
}

}  // namespace weir::store
