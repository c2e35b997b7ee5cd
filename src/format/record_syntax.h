#pragma once

#include <memory>
#include <optional>
#include <string>

#include "format/rows.h"
#include "format/settings.h"

namespace weir::format {

inline constexpr std::size_t kMaxRecordBytes = std::size_t{16} << 20;
inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// Turns whole records into rows. Each thread has its own.
class RecordDecoder {
 public:
  virtual ~RecordDecoder() = default;
  // `text` is padded (see scan.h). Rows are numbered by their line in it. Gives the number of lines.
  virtual std::uint32_t decode(std::string_view text, Rows& rows) = 0;
};

// How one file is laid out. It is given the file's bytes in order.
class RecordSyntax {
 public:
  // What is known of the bytes after those given.
  enum class Rest {
    None,     // This is the end.
    Unknown,  // They have not arrived, and may not for a long time.
    Ready,    // They can be read without waiting.
    TooFar    // There are more, but the syntax must make up its mind.
  };

  virtual ~RecordSyntax() = default;
  // Sees the start of the file, and gives the size of what precedes the records; nothing if it must see more.
  virtual Result<std::optional<std::size_t>> start(std::string_view /*head*/, Rest) { return 0; }
  // The size of the whole records that `bytes` starts with.
  virtual std::size_t cut(std::string_view bytes) const { return bytes.rfind('\n') + 1; }
  // Whether a record can be skipped by looking for the next newline.
  virtual bool has_lines() const { return true; }
  // What to warn the user of, after start() and given the file's last line; empty if nothing.
  virtual std::string doubt_first() const { return {}; }
  virtual std::string doubt_last(std::string_view) const { return {}; }
  // After start().
  virtual std::unique_ptr<RecordDecoder> make_decoder() const = 0;
};

std::unique_ptr<RecordSyntax> make_json_syntax(const Settings& settings);
std::unique_ptr<RecordSyntax> make_csv_syntax(std::shared_ptr<const Settings> settings, Fields fields);
std::unique_ptr<RecordSyntax> make_text_syntax();
std::unique_ptr<RecordSyntax> make_influx_syntax();
std::unique_ptr<RecordSyntax> make_binary_syntax();
std::unique_ptr<RecordSyntax> make_fixed_record_syntax(const BinaryLayout& layout, Fields fields);

// Removes the first line from `text`, and gives it without its line end.
inline std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

// A padded copy.
std::string_view copy_padded(std::string_view text, Arena& arena);

}  // namespace weir::format
