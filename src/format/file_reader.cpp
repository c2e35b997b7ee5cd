#include "format/file_reader.h"

#include <glob.h>
#include <unistd.h>

#include <atomic>

#include "base/check.h"
#include "data/encoding.h"
#include "format/record_cutter.h"

namespace weir::format {
namespace {

std::shared_ptr<RecordSyntax> make_syntax(const std::shared_ptr<const Settings>& settings,
                                          const Fields& fields) {
  WEIR_CHECK(settings->syntax != Syntax::Sparkplug);
  if (settings->layout) return make_fixed_record_syntax(*settings->layout, fields);
  switch (settings->syntax) {
    case Syntax::Json: return make_json_syntax(*settings);
    case Syntax::Csv: return make_csv_syntax(settings, fields);
    case Syntax::Text: return make_text_syntax();
    case Syntax::Influx: return make_influx_syntax();
    default: return make_binary_syntax();
  }
}

class BlockChunk final : public Chunk {
 public:
  explicit BlockChunk(Fields fields) : fields_(std::move(fields)) {}

  RecordBlock& block() { return block_; }
  void follow(const std::shared_ptr<RecordSyntax>& syntax) {
    if (syntax == syntax_) return;
    syntax_ = syntax;
    decoder_ = syntax->make_decoder();
  }

  void decode(Arena& arena, Decoded& out) override {
    Rows rows(*fields_, expected_rows_, arena, out);
    if (block_.oversized) {
      rows.reject(0, fmt::format("the line is longer than {} MiB", kMaxRecordBytes >> 20), block_.text);
      out.lines = 1;
      return;
    }
    out.lines = decoder_->decode(block_.text, rows);
    expected_rows_ = out.rows + out.rows / 8 + 1;
  }

 private:
  Fields fields_;
  RecordBlock block_;
  std::shared_ptr<const RecordSyntax> syntax_;
  std::unique_ptr<RecordDecoder> decoder_;
  std::size_t expected_rows_ = 256;
};

class FilesReader final : public FileReader {
 public:
  FilesReader(std::vector<std::string> paths, std::shared_ptr<const Settings> settings, Fields fields)
      : paths_(std::move(paths)), settings_(std::move(settings)), fields_(std::move(fields)) {
    for (const std::string& path : paths_) bytes_total_ += stored_size(path);
  }

  Result<void> open_current() {
    syntax_ = make_syntax(settings_, fields_);
    cutter_ = WEIR_TRY(RecordCutter::open(paths_[current_], *settings_, syntax_));
    at_start_ = true;
    // Opening must not wait for a pipe's first line.
    return cutter_->source().never_waits() ? cutter_->start() : Result<void>();
  }

  std::unique_ptr<Chunk> make_chunk() const override { return std::make_unique<BlockChunk>(fields_); }

  Result<bool> read(Chunk& any_chunk) override {
    auto& chunk = static_cast<BlockChunk&>(any_chunk);
    while (!WEIR_TRY(cutter_->read(chunk.block()))) {
      if (current_ + 1 == paths_.size()) return false;
      bytes_in_earlier_files_ += cutter_->source().position();
      ++current_;
      WEIR_TRY(open_current());
    }
    chunk.follow(syntax_);
    chunk.path = paths_[current_];
    chunk.first_line = std::exchange(at_start_, false) ? cutter_->first_line() : 0;
    bytes_read_.store(bytes_in_earlier_files_ + cutter_->source().position(), std::memory_order_relaxed);
    return true;
  }

  std::uint64_t bytes_read() const override { return bytes_read_.load(std::memory_order_relaxed); }
  std::uint64_t bytes_total() const override { return bytes_total_; }

 private:
  std::vector<std::string> paths_;
  std::shared_ptr<const Settings> settings_;
  Fields fields_;
  std::size_t current_ = 0;
  std::shared_ptr<RecordSyntax> syntax_;
  std::unique_ptr<RecordCutter> cutter_;
  bool at_start_ = true;
  std::uint64_t bytes_in_earlier_files_ = 0;
  std::atomic<std::uint64_t> bytes_read_ = 0;
  std::uint64_t bytes_total_ = 0;
};

}  // namespace

Result<std::vector<std::string>> files_matching(const std::string& pattern) {
  if (pattern.find_first_of("*?[") == std::string::npos || ::access(pattern.c_str(), F_OK) == 0) {
    return std::vector{pattern};
  }
  glob_t found{};
  ::glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  if (paths.empty()) return fail("no file matches {}", excerpt(pattern, 400));
  return paths;
}

Result<std::unique_ptr<FileReader>> FileReader::open(const std::string& path,
                                                     std::shared_ptr<const Settings> settings,
                                                     std::vector<Field> fields) {
  if (settings->layout) WEIR_TRY(check_fields(*settings, fields));
  std::vector<std::string> paths = WEIR_TRY(files_matching(path));
  auto reader = std::make_unique<FilesReader>(std::move(paths), std::move(settings),
                                              std::make_shared<const std::vector<Field>>(std::move(fields)));
  WEIR_TRY(reader->open_current());
  return reader;
}

}  // namespace weir::format
