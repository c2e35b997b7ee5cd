#include "store/store.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <thread>

#include "base/bytes.h"
#include "base/file.h"
#include "store/long_values.h"
#include "store/message_log.h"

namespace weir::store {
namespace {

constexpr std::uint64_t kApplicationId = 0x57656972;  // "Weir"
constexpr std::uint64_t kPageBytes = 4096;
constexpr std::uint64_t kMaxReserveBytes = 128 << 20;

const std::string kMetaSpace = "broker.store";
const std::string kCommitsKey = "commits";

// A rowid table, because values may be large and would otherwise be read during every key comparison.
constexpr const char* kPairsSchema = R"(
  CREATE TABLE pairs(space BLOB NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL, UNIQUE(space, key));
)";

// None of these writes to a store that exists, so one opens on a full disk.
constexpr const char* kSettings = R"(
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  PRAGMA secure_delete = OFF;
  PRAGMA temp_store = MEMORY;
  PRAGMA cache_size = -8192;
  PRAGMA journal_size_limit = 16777216;
)";

// Nothing if it is damaged.
std::optional<std::string> value_of(Database& database, std::string_view space, std::string_view key,
                                    std::string_view stored) {
  if (stored.empty()) return long_values::read(database, space, key);
  return std::optional<std::string>(verified(stored));
}

}  // namespace

tl::expected<std::unique_ptr<Store>, Store::OpenError> Store::open(const std::string& path, Disk disk) {
  auto store = std::make_unique<Store>(path, std::move(disk));
  const auto error = store->prepare();
  if (!error) {
    const auto stored = store->read(kMetaSpace, kCommitsKey).value_or(std::nullopt);
    store->commits_ = ByteReader(stored.value_or("")).varint();
    return store;
  }
  // Closing would otherwise fold the write-ahead log into a file that must be left as it was found.
  sqlite3_db_config(store->database_.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  return tl::unexpected(*error);
}

std::optional<Store::OpenError> Store::prepare() {
  database_.run_script("PRAGMA locking_mode = EXCLUSIVE");
  const std::uint64_t version = database_.number("PRAGMA user_version");
  const bool ours = database_.number("PRAGMA application_id") == kApplicationId;
  if (ours && version > kFormatVersion) {
    return OpenError{fmt::format("it was written by a newer Weir (store format {}; this one reads up to {})",
                                 version, kFormatVersion)};
  }
  if (database_.number("SELECT count(*) FROM sqlite_schema") == 0) {
    database_.run_script("PRAGMA auto_vacuum = INCREMENTAL");
    database_.run_script(
        fmt::format("{} BEGIN; {} {} PRAGMA application_id = {}; PRAGMA user_version = {}; COMMIT;",
                    kSettings, kPairsSchema, message_log::kSchema, kApplicationId, kFormatVersion));
  } else if (!ours) {
    return OpenError{"it is not a Weir store"};
  } else if (const auto damage = find_damage()) {
    return OpenError{*damage, true};
  } else {
    database_.run_script(kSettings);
    has_older_format_ = version < kFormatVersion;
  }
  const bool damaged = database_.is_damaged();
  const Result<> status = database_.take_status();
  return status ? std::nullopt : std::optional(OpenError{status.error().message, damaged});
}

std::optional<std::string> Store::find_damage() {
  auto report = database_.query("PRAGMA quick_check(1)");
  if (report.next() && report.bytes(0) != "ok") return std::string(report.bytes(0));
  for (auto pairs = database_.query("SELECT space, key, value FROM pairs"); pairs.next();) {
    const bool intact = value_of(database_, pairs.bytes(0), pairs.bytes(1), pairs.bytes(2)).has_value();
    // After an error nothing answers. That is for the caller to judge, since it need not mean damage.
    if (!intact && database_.number("SELECT 1") == 1) return "a value does not match its checksum";
  }
  return std::nullopt;
}

Result<> Store::commit(const Transaction& transaction) {
  const std::lock_guard lock(mutex_);
  database_.run("BEGIN");
  if (has_older_format_) database_.run_script(fmt::format("PRAGMA user_version = {}", kFormatVersion));
  message_log::append(database_, transaction);
  for (const Transaction::Release& release : transaction.releases) message_log::release(database_, release);
  for (const Change& change : transaction.changes) apply(change);
  if (!transaction.releases.empty()) return_free_pages();
  std::string count;
  ByteWriter(count).varint(commits_ + 1);
  apply(Change::put(kMetaSpace, kCommitsKey, count));
  database_.run("COMMIT");
  Result<> status = database_.take_status();
  if (status) {
    has_older_format_ = false;
    disk_.on_commit(++commits_);
  } else {
    // On a full disk, emptying the write-ahead log may be all that the next try needs.
    sqlite3_wal_checkpoint_v2(database_.handle(), nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
  }
  return status;
}

void Store::apply(const Change& change) {
  const auto& [kind, space, key, value] = change;
  if (kind == Change::Kind::kPut) {
    const bool is_long = long_values::is_long(database_, value);
    database_.run("INSERT INTO pairs VALUES(?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value", space,
                  key, is_long ? std::string() : with_checksum(value));
    if (is_long) long_values::write(database_, space, key, value);
  } else if (kind == Change::Kind::kErase) {
    database_.run("DELETE FROM pairs WHERE space = ? AND key = ?", space, key);
  } else if (value.empty()) {
    database_.run("DELETE FROM pairs WHERE space = ? AND key >= ?", space, key);
  } else {
    database_.run("DELETE FROM pairs WHERE space = ? AND key >= ? AND key < ?", space, key, value);
  }
}

void Store::return_free_pages() {
  constexpr std::uint64_t kSparePages = (64 << 20) / kPageBytes;
  if (database_.number("PRAGMA freelist_count") > kSparePages)
    database_.run("PRAGMA incremental_vacuum(512)");
}

Result<QueuePage> Store::read_queue(QueueId queue, std::uint64_t after, std::size_t max_bytes) {
  const std::lock_guard lock(mutex_);
  QueuePage page = message_log::read(database_, queue, after, max_bytes);
  WEIR_TRY(database_.take_status());
  return page;
}

Result<std::vector<QueueSummary>> Store::queues() {
  const std::lock_guard lock(mutex_);
  std::vector<QueueSummary> queues = message_log::summarize(database_);
  WEIR_TRY(database_.take_status());
  return queues;
}

Result<std::optional<std::string>> Store::read(const std::string& space, const std::string& key) {
  std::vector<KeyValue> first = WEIR_TRY(scan({space, key, key, 1}));
  if (first.empty() || first[0].key != key) return std::nullopt;
  return std::move(first[0].value);
}

Result<std::vector<KeyValue>> Store::scan(const Scan& scan) {
  const std::lock_guard lock(mutex_);
  std::vector<KeyValue> found;
  for (auto rows = database_.query("SELECT key, value FROM pairs WHERE space = ? AND key >= ? ORDER BY key",
                                   scan.space, std::max(scan.prefix, scan.from));
       found.size() < scan.limit && rows.next() && rows.bytes(0).starts_with(scan.prefix);) {
    auto value = value_of(database_, scan.space, rows.bytes(0), rows.bytes(1));
    WEIR_TRY(database_.take_status());
    if (!value) return fail("a stored value in '{}' is damaged", scan.space);
    found.push_back({std::string(rows.bytes(0)), std::move(*value)});
  }
  WEIR_TRY(database_.take_status());
  return found;
}

Result<Usage> Store::usage() {
  const std::lock_guard lock(mutex_);
  const std::uint64_t reusable = database_.number("PRAGMA freelist_count") * kPageBytes;
  const std::uint64_t used = database_.number("PRAGMA page_count") * kPageBytes - reusable;
  WEIR_TRY(database_.take_status());
  const Disk::Space space = disk_.space();
  return Usage{used, space.free_bytes + reusable < std::min(kMaxReserveBytes, space.total_bytes / 8)};
}

Result<> Store::backup(const std::string& path) {
  if (!Descriptor(::open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600))) {
    return fail_on_file("create", path);
  }
  Database copy(path, disk_.vfs);
  // SQLite would sync the whole copy in the last step, and commits would wait for that. Its keeper syncs it.
  copy.run_script("PRAGMA synchronous = OFF");
  std::unique_lock lock(mutex_);
  sqlite3_backup* backup = sqlite3_backup_init(copy.handle(), "main", database_.handle(), "main");
  int code = backup == nullptr ? SQLITE_CANTOPEN : SQLITE_OK;
  while (code == SQLITE_OK) {
    code = sqlite3_backup_step(backup, 1024);
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));  // A mutex is not fair by itself.
    lock.lock();
  }
  sqlite3_backup_finish(backup);
  lock.unlock();
  if (code == SQLITE_DONE) return {};
  ::unlink(path.c_str());
  return fail("cannot write the backup '{}': {}", path, sqlite3_errstr(code));
}

}  // namespace weir::store
