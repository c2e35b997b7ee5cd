#include "store/long_values.h"

#include <sqlite3.h>

namespace weir::store::long_values {
namespace {

constexpr const char* kPiecesSchema = R"(
  CREATE TABLE IF NOT EXISTS pieces(space BLOB NOT NULL, key BLOB NOT NULL, start INTEGER NOT NULL,
                                    piece BLOB NOT NULL, UNIQUE(space, key, start));
  CREATE TRIGGER IF NOT EXISTS pair_deleted AFTER DELETE ON pairs
    BEGIN DELETE FROM pieces WHERE space = old.space AND key = old.key; END;
  CREATE TRIGGER IF NOT EXISTS pair_changed AFTER UPDATE ON pairs
    BEGIN DELETE FROM pieces WHERE space = old.space AND key = old.key; END;
)";

std::size_t piece_bytes(const Database& database) {
  return sqlite3_limit(database.handle(), SQLITE_LIMIT_LENGTH, -1) / 4;
}

}  // namespace

bool is_long(const Database& database, std::string_view value) {
  return value.size() > 2 * piece_bytes(database);
}

void write(Database& database, std::string_view space, std::string_view key, std::string_view value) {
  database.run_script(kPiecesSchema);
  const std::size_t size = piece_bytes(database);
  for (std::size_t start = 0; start < value.size(); start += size) {
    database.run("INSERT INTO pieces VALUES(?, ?, ?, ?)", space, key, start,
                 with_checksum(std::string(value.substr(start, size))));
  }
}

std::optional<std::string> read(Database& database, std::string_view space, std::string_view key) {
  if (database.number("SELECT count(*) FROM sqlite_schema WHERE name = 'pieces'") == 0) return std::nullopt;
  std::string value;
  auto rows = database.query("SELECT start, piece FROM pieces WHERE space = ? AND key = ? ORDER BY start",
                             space, key);
  while (rows.next()) {
    const auto piece = verified(rows.bytes(1));
    if (!piece || rows.number(0) != value.size()) return std::nullopt;
    value += *piece;
  }
  if (value.empty()) return std::nullopt;
  return value;
}

}  // namespace weir::store::long_values
