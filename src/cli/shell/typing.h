#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

// What the shell makes of SQL that is still being typed.
namespace weir::cli {

enum class Progress : std::uint8_t { kEmpty, kUnfinished, kFinished };

// Finished once it ends with a semicolon that is not in quotes or a comment.
Progress progress_of(std::string_view sql);

struct Completion {
  std::size_t typed_bytes = 0;  // Each of `words` would replace this much, before the cursor.
  std::vector<std::string> words;
};

// Gives the server's names of a kind: "RULES", "STREAMS", "TABLES" or "FUNCTIONS".
using NameSource = std::function<std::vector<std::string>(std::string_view kind)>;

// `sql` is the statement up to the cursor.
Completion complete(std::string_view sql, const NameSource& names);

}  // namespace weir::cli
