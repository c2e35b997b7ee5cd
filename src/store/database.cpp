#include "store/database.h"

#include <sqlite3.h>
#include <zlib.h>

#include "base/bytes.h"

namespace weir::store {
namespace {

std::uint32_t checksum(std::string_view bytes) {
  return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

}  // namespace

Database::Rows::~Rows() { sqlite3_reset(statement_); }

bool Database::Rows::next() {
  if (database_.error_ != SQLITE_OK) return false;
  const int code = sqlite3_step(statement_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) database_.note(code);
  return code == SQLITE_ROW;
}

std::uint64_t Database::Rows::number(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Database::Rows::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

void Database::Rows::bind(int index, std::uint64_t number) {
  if (statement_ == nullptr) return;
  database_.note(sqlite3_bind_int64(statement_, index,
                                    static_cast<sqlite3_int64>(std::min<std::uint64_t>(number, INT64_MAX))));
}

void Database::Rows::bind(int index, std::string_view bytes) {
  if (statement_ == nullptr) return;
  // A null pointer would bind NULL.
  database_.note(
      sqlite3_bind_blob64(statement_, index, bytes.empty() ? "" : bytes.data(), bytes.size(), SQLITE_STATIC));
}

Database::Database(const std::string& path, const std::string& disk) {
  constexpr int kFlags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
  note(sqlite3_open_v2(path.c_str(), &handle_, kFlags, disk.empty() ? nullptr : disk.c_str()));
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(handle_);
}

std::uint64_t Database::number(const char* sql) {
  Rows rows = query(sql);
  return rows.next() ? rows.number(0) : 0;
}

void Database::run_script(const std::string& sql) {
  if (error_ == SQLITE_OK) note(sqlite3_exec(handle_, sql.c_str(), nullptr, nullptr, nullptr));
}

std::uint64_t Database::changed_rows() const { return sqlite3_changes(handle_); }

bool Database::is_damaged() const { return error_ == SQLITE_CORRUPT || error_ == SQLITE_NOTADB; }

Result<> Database::take_status() {
  if (std::exchange(error_, SQLITE_OK) == SQLITE_OK) return {};
  if (sqlite3_get_autocommit(handle_) == 0) sqlite3_exec(handle_, "ROLLBACK", nullptr, nullptr, nullptr);
  return fail("{}", message_);
}

sqlite3_stmt* Database::prepare(const char* sql) {
  if (error_ != SQLITE_OK) return nullptr;
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr)
    note(sqlite3_prepare_v3(handle_, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr));
  return statement;
}

void Database::note(int code) {
  if (code == SQLITE_OK || error_ != SQLITE_OK) return;
  error_ = code;
  message_ = sqlite3_errmsg(handle_);
}

std::string with_checksum(std::string bytes) {
  ByteWriter(bytes).fixed(checksum(bytes));
  return bytes;
}

std::optional<std::string_view> verified(std::string_view stored) {
  if (stored.size() < sizeof(std::uint32_t)) return std::nullopt;
  const std::string_view bytes = stored.substr(0, stored.size() - sizeof(std::uint32_t));
  const bool intact = ByteReader(stored.substr(bytes.size())).fixed<std::uint32_t>() == checksum(bytes);
  return intact ? std::optional(bytes) : std::nullopt;
}

}  // namespace weir::store
