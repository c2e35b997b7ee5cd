#pragma once

#include <map>
#include <span>

#include "dataflow/rejections.h"

namespace weir::dataflow {

// What came with a message.
struct Envelope {
  std::string_view topic;
  std::string_view payload;
  Timestamp arrival = 0;
  Timestamp now = 0;       // What the source's clock goes by as it comes.
  std::uint64_t line = 0;  // In a capture.
};

// Where a run of records came from: messages, or else a stretch of a file.
struct Origin {
  std::span<const Envelope> messages;
  std::string_view path;
  std::uint64_t first_line = 0;
  Timestamp arrival = 0;

  Rejection rejection(Verdict reason, std::uint32_t record, std::string detail,
                      std::string_view text = {}) const;
};

// A source's rows, in the feed's own columns.
struct FeedRows {
  Batch batch;
  const Value* times = nullptr;  // NULL where it could not be read.
  const Value* spelt_times = nullptr;
  bool in_order = false;  // Every time was read, and none is before the one above it.
  const format::Decoded* decoded = nullptr;
  std::uint64_t* missing = nullptr;  // Per column.

  // Set by judge(): null if every row is on time.
  Verdict* verdicts = nullptr;
  Timestamp* watermarks = nullptr;  // At each late row.
  Timestamp watermark_before = kLongAgo;
};

// One source, read once for all the rules that name it alike: its columns, its clock and what it has seen.
class Feed {
 public:
  explicit Feed(const plan::Source& source);

  struct Column {
    plan::SourceColumn spec;
    std::size_t users = 0;
    std::uint64_t rows = 0;
    std::uint64_t missing = 0;
  };
  // Gives, for each of the source's columns, the feed's.
  std::vector<ColumnId> add_columns(const plan::Source& source);
  void remove_columns(std::span<const ColumnId> columns);
  const Column& column(ColumnId id) const { return columns_[id]; }
  std::size_t width() const { return columns_.size(); }
  std::vector<format::Field> fields() const;

  // Any thread may shape rows; they are then judged in their order.
  FeedRows shape(const format::Decoded& decoded, const Origin& origin, Arena& arena) const;
  void judge(FeedRows& rows, const Origin& origin, Arena& arena);
  std::string explain(const FeedRows& rows, std::size_t row, Verdict verdict, Timestamp watermark) const;

  // Hints need the names that records do have, but only while some field has never been seen.
  bool wants_names();
  const std::vector<std::string>& names_seen() const { return names_seen_; }
  std::uint64_t records() const { return records_; }

  SourceClock& clock() { return clock_; }
  const SourceClock& clock() const { return clock_; }

 private:
  const Value* envelope_column(const plan::SourceColumn& spec, const format::Decoded& decoded,
                               const Origin& origin, Arena& arena) const;
  void read_times(FeedRows& rows, const Origin& origin, Arena& arena) const;
  bool admit_at_once(FeedRows& rows, Timestamp arrival);
  void count(const FeedRows& rows);

  std::vector<Column> columns_;
  std::map<plan::SourceColumn::Key, ColumnId> places_;
  expr::ExprPtr time_;
  TimeSpelling spelling_;
  SourceClock clock_;
  bool finished_;
  std::uint64_t records_ = 0;
  std::uint32_t batches_ = 0;
  std::vector<std::string> names_seen_;
};

// The expression with the source's columns replaced by the feed's.
expr::ExprPtr over_feed(const expr::ExprPtr& value, const plan::Source& source,
                        std::span<const ColumnId> columns);

}  // namespace weir::dataflow
