#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "store/database.h"

// SQLite refuses a row of a billion bytes, and a rule's waiting rows can come to more. Such a value is kept
// in pieces, in a table that is made when first needed, and its own row is left empty. Errors are left in
// the Database.
namespace weir::store::long_values {

bool is_long(const Database& database, std::string_view value);

// Once its row is written. The pieces go when that row is changed or deleted.
void write(Database& database, std::string_view space, std::string_view key, std::string_view value);
// Nothing if it is damaged.
std::optional<std::string> read(Database& database, std::string_view space, std::string_view key);

}  // namespace weir::store::long_values
