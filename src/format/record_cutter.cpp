#include "format/record_cutter.h"

#include <algorithm>

#include "base/log.h"
#include "data/encoding.h"
#include "format/scan.h"

namespace weir::format {
namespace {

using Rest = RecordSyntax::Rest;

// Small enough that a block and its rows stay in a core's own cache.
constexpr std::size_t kBlockBytes = std::size_t{128} << 10;
constexpr std::size_t kLongestPreambleBytes = std::size_t{1} << 20;
constexpr std::size_t kExcerptBytes = 200;

void make_room(std::string& storage, std::size_t size) {
  if (storage.size() < size + 1 + kPadding) storage.resize(size + 1 + kPadding);
}

// The start of the last line that has more than separators.
std::string_view last_filled_line(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \t\r\n,;") + 1);
  return text.substr(text.rfind('\n') + 1, kExcerptBytes);
}

}  // namespace

Result<std::unique_ptr<RecordCutter>> RecordCutter::open(const std::string& path, const Settings& settings,
                                                         std::shared_ptr<RecordSyntax> syntax) {
  std::unique_ptr<RecordCutter> cutter(new RecordCutter());
  cutter->name_ = path == "-" ? "standard input" : excerpt(path, 400);
  Result<std::unique_ptr<ByteSource>> source = ByteSource::open(path, settings.encoding);
  if (!source) return fail("cannot read {}: {}", cutter->name_, source.error().message);
  cutter->source_ = std::move(*source);
  cutter->syntax_ = std::move(syntax);
  cutter->lines_to_skip_ = settings.skip;
  cutter->is_text_ = settings.syntax != Syntax::Binary;
  return cutter;
}

Error RecordCutter::naming_file(Error error) const {
  error.message = name_ + ": " + error.message;
  return error;
}

Result<void> RecordCutter::start() {
  if (std::exchange(started_, true) || !is_text_) return {};
  if (Result<void> read = read_preamble(); !read) return Failure(naming_file(read.error()));
  if (const std::string doubt = syntax_->doubt_first(); !doubt.empty()) log::warning("{}: {}", name_, doubt);
  return {};
}

Result<bool> RecordCutter::read(RecordBlock& block) {
  WEIR_TRY(start());
  const Result<bool> more = read_block(block);
  if (!more) return Failure(naming_file(more.error()));
  if (*more) {
    if (const std::string_view line = last_filled_line(block.text); !line.empty()) last_line_ = line;
  } else if (const std::string doubt = syntax_->doubt_last(std::exchange(last_line_, {})); !doubt.empty()) {
    log::warning("{}: {}", name_, doubt);
  }
  return more;
}

Result<std::size_t> RecordCutter::read_bytes(std::span<char> room) {
  const std::size_t size = ended_ ? 0 : WEIR_TRY(source_->read(room));
  ended_ = size == 0;
  if (lines_end_in_return_) std::replace(room.data(), room.data() + size, '\r', '\n');
  return size;
}

Result<void> RecordCutter::read_ahead() {
  const std::size_t size = ahead_.size();
  ahead_.resize(size + kBlockBytes);
  ahead_.resize(size + WEIR_TRY(read_bytes({ahead_.data() + size, kBlockBytes})));
  return {};
}

Result<void> RecordCutter::skip_line() {
  while (ahead_.find('\n') == std::string::npos && !ended_) {
    ahead_.clear();
    WEIR_TRY(read_ahead());
  }
  ahead_.erase(0, std::min(ahead_.find('\n'), ahead_.size()) + 1);
  return {};
}

Result<void> RecordCutter::read_first_bytes() {
  const auto has_line_end = [&] {
    return ahead_.find('\n') != std::string::npos || ahead_.find('\r') < ahead_.size() - 1;
  };
  while (!ended_ && ahead_.size() < kLongestPreambleBytes && (ahead_.empty() || !has_line_end()))
    WEIR_TRY(read_ahead());
  if (ahead_.starts_with("\xff\xfe") || ahead_.starts_with("\xfe\xff")) {
    return fail("it is UTF-16 text, not UTF-8: add encoding => 'utf-16'");
  }
  if (ahead_.starts_with("\x1f\x8b")) return fail("gzip is read only from files: pipe it through zcat");
  if (ahead_.starts_with("PK\x03\x04"))
    return fail("it is a ZIP archive or a workbook: unpack it, or save it as CSV");
  if (ahead_.starts_with(kByteOrderMark)) ahead_.erase(0, kByteOrderMark.size());
  lines_end_in_return_ = ahead_.find('\r') != std::string::npos && ahead_.find('\n') == std::string::npos;
  if (lines_end_in_return_) std::replace(ahead_.begin(), ahead_.end(), '\r', '\n');
  return {};
}

Result<void> RecordCutter::read_preamble() {
  WEIR_TRY(read_first_bytes());
  for (; first_line_ <= lines_to_skip_ && !(ended_ && ahead_.empty()); ++first_line_) WEIR_TRY(skip_line());
  for (;;) {
    Rest rest = source_->never_waits() ? Rest::Ready : Rest::Unknown;
    if (ahead_.size() >= kLongestPreambleBytes) rest = Rest::TooFar;
    if (const std::optional<std::size_t> size =
            WEIR_TRY(syntax_->start(ahead_, ended_ ? Rest::None : rest))) {
      first_line_ += std::count(ahead_.data(), ahead_.data() + *size, '\n');
      ahead_.erase(0, *size);
      return {};
    }
    WEIR_TRY(read_ahead());
  }
}

Result<bool> RecordCutter::read_block(RecordBlock& block) {
  std::string& storage = block.storage;
  std::size_t size = ahead_.size();
  make_room(storage, size);
  ahead_.copy(storage.data(), size);
  std::size_t whole = 0;
  while ((whole = ended_ ? size : syntax_->cut({storage.data(), size})) == 0 && !ended_ &&
         size <= kMaxRecordBytes) {
    // Doubling keeps the cost of looking again for a long record's end in proportion to its size.
    const std::size_t room = std::min(std::max(kBlockBytes, size), kMaxRecordBytes + 1 - size);
    make_room(storage, size + room);
    size += WEIR_TRY(read_bytes({storage.data() + size, room}));
  }
  block.oversized = whole == 0 && !ended_;
  ahead_.assign(storage.data() + whole, size - whole);
  if (block.oversized) {
    if (!syntax_->has_lines()) return fail("a record is longer than {} MiB", kMaxRecordBytes >> 20);
    WEIR_TRY(skip_line());
    whole = kExcerptBytes;
  }
  storage[whole] = '\n';
  block.text = {storage.data(), whole};
  return whole > 0;
}

}  // namespace weir::format
