#pragma once

#include "dataflow/feed.h"
#include "operators/core/operator.h"

namespace weir::dataflow {

class Flow;
class LiveFeed;

// One of a flow's sources: takes the rows that it wants from a feed, and hands them to the plan.
class Reader {
 public:
  Reader(Flow& flow, const plan::Source& source);
  Reader(Reader&&) = delete;

  void attach(std::shared_ptr<Feed> feed);
  void detach();

  // The rows that pass the condition, in the plan's columns.
  struct Selection {
    Batch batch;
    const std::uint32_t* rows = nullptr;  // Their places in the feed's rows; null if all passed.
    std::uint64_t unusable = 0;
  };
  // On any thread.
  Selection select(const FeedRows& rows, Arena& arena) const;
  // For rows that are known to pass.
  Selection take(const FeedRows& rows, const std::uint32_t* places, std::size_t count, Arena& arena) const;
  // After the rows have been judged.
  void deliver(const FeedRows& rows, const Selection& selection, const Origin& origin, Timestamp watermark,
               operators::Turn& turn);
  // Rows that no reader can use are rejected by each, whatever its condition.
  void reject_unparsable(const FeedRows& rows, const Origin& origin);
  void advance(Timestamp watermark, operators::Turn& turn);
  void finish(const operators::Ending& ending, operators::Turn& turn);

  Flow& flow() const { return flow_; }
  bool flow_is_paused() const;
  // Orders readers the same way in every run, however their flows came to be.
  std::uint64_t rank() const { return rank_; }
  const plan::Source& source() const { return source_; }
  Feed& feed() const { return *feed_; }
  std::span<const ColumnId> feed_columns() const { return feed_columns_; }
  const expr::ExprPtr& condition() const { return condition_; }  // Over the feed's columns.
  std::uint64_t records() const {
    return count_datagrams ? count_datagrams() : feed_ ? feed_->records() - records_before_ : 0;
  }
  std::uint64_t unusable() const { return unusable_; }

  Timestamp watermark = kLongAgo;                  // The highest that the plan has been given.
  std::size_t hit = 0;                             // Its place among those that a batch is for.
  Timestamp due = kNever;                          // As the engine has it on file.
  LiveFeed* live = nullptr;                        // For a topic.
  std::function<std::uint64_t()> count_datagrams;  // For udp(), whose feed sees only those that come up.

 private:
  Batch without_rejected(const FeedRows& rows, const Selection& selection, const Origin& origin,
                         operators::Turn& turn);
  void push(const Batch& batch, Timestamp until, operators::Turn& turn);

  Flow& flow_;
  const plan::Source& source_;
  std::shared_ptr<Feed> feed_;
  std::vector<ColumnId> feed_columns_;
  std::vector<std::pair<ColumnId, ColumnId>> delivered_;  // The plan's column, and the feed's.
  expr::ExprPtr condition_;
  std::uint64_t rank_;
  std::uint64_t records_before_ = 0;
  std::uint64_t unusable_ = 0;
};

}  // namespace weir::dataflow
