#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

struct sqlite3;
struct sqlite3_stmt;

namespace weir::store {

// One SQLite connection. After an error every query does nothing and gives no rows, until
// take_status() reports it: so a transaction is written straight through and checked once.
class Database {
 public:
  // The rows of one query. Bound text must outlive it, and what it gives lasts until next().
  class Rows {
   public:
    Rows(Database& database, sqlite3_stmt* statement) : database_(database), statement_(statement) {}
    Rows(Rows&& other) noexcept
        : database_(other.database_), statement_(std::exchange(other.statement_, nullptr)) {}
    ~Rows();

    bool next();
    std::uint64_t number(int column) const;
    std::string_view bytes(int column) const;

    void bind(int index, std::uint64_t number);
    void bind(int index, std::string_view bytes);

   private:
    Database& database_;
    sqlite3_stmt* statement_;
  };

  // `disk` names a SQLite VFS; empty for the real one.
  Database(const std::string& path, const std::string& disk);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  // `sql` is a literal: its statement is kept by address.
  template <typename... Args>
  Rows query(const char* sql, const Args&... args) {
    Rows rows(*this, prepare(sql));
    [[maybe_unused]] int index = 0;
    (rows.bind(++index, args), ...);
    return rows;
  }
  template <typename... Args>
  void run(const char* sql, const Args&... args) {
    for (Rows rows = query(sql, args...); rows.next();) {
    }
  }
  // The first column of the first row, or 0.
  std::uint64_t number(const char* sql);
  void run_script(const std::string& sql);
  std::uint64_t changed_rows() const;

  // Whether the pending error says that the file is corrupt.
  bool is_damaged() const;
  // Also rolls back a transaction that an error interrupted.
  Result<> take_status();

  sqlite3* handle() const { return handle_; }

 private:
  sqlite3_stmt* prepare(const char* sql);
  void note(int code);

  sqlite3* handle_ = nullptr;
  std::map<const char*, sqlite3_stmt*> statements_;
  int error_ = 0;
  std::string message_;
};

// SQLite checks its own structure but not the values in it, so these carry a CRC-32.
std::string with_checksum(std::string bytes);
std::optional<std::string_view> verified(std::string_view stored);

}  // namespace weir::store
