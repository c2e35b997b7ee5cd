#pragma once

#include "format/byte_source.h"
#include "format/record_syntax.h"

namespace weir::format {

// Whole records, in memory that is reused.
struct RecordBlock {
  std::string_view text;   // Padded.
  bool oversized = false;  // Then `text` is only the start of one line that was too long to keep.
  std::string storage;
};

// Cuts one file into blocks of whole records. Its errors name the file.
class RecordCutter {
 public:
  static Result<std::unique_ptr<RecordCutter>> open(const std::string& path, const Settings& settings,
                                                    std::shared_ptr<RecordSyntax> syntax);

  // Reads what precedes the records, if that has not been done.
  Result<void> start();
  // False at the end.
  Result<bool> read(RecordBlock& block);

  const ByteSource& source() const { return *source_; }
  std::uint64_t first_line() const { return first_line_; }  // Of the records, after start().

 private:
  RecordCutter() = default;
  Result<void> read_preamble();
  Result<void> read_first_bytes();
  Result<bool> read_block(RecordBlock& block);
  Result<std::size_t> read_bytes(std::span<char> room);
  Result<void> read_ahead();
  Result<void> skip_line();
  Error naming_file(Error error) const;

  std::string name_;
  std::unique_ptr<ByteSource> source_;
  std::shared_ptr<RecordSyntax> syntax_;
  std::uint64_t lines_to_skip_ = 0;
  bool is_text_ = true;
  bool started_ = false;
  bool ended_ = false;
  bool lines_end_in_return_ = false;
  std::uint64_t first_line_ = 1;
  std::string ahead_;  // Read, and not yet in a block.
  std::string last_line_;
};

}  // namespace weir::format
