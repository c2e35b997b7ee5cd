#include "dataflow/reader.h"

#include <set>

#include "dataflow/flow.h"

namespace weir::dataflow {

Reader::Reader(Flow& flow, const plan::Source& source)
    : flow_(flow),
      source_(source),
      rank_(operators::stable_hash(flow.name()) +
            static_cast<std::uint64_t>(&source - flow.plan().sources.data())) {}

bool Reader::flow_is_paused() const { return flow_.paused; }

void Reader::attach(std::shared_ptr<Feed> feed) {
  feed_ = std::move(feed);
  feed_columns_ = feed_->add_columns(source_);
  records_before_ = feed_->records();
  condition_ = over_feed(source_.condition, source_, feed_columns_);
  delivered_.clear();
  const std::set<ColumnId> delivered(source_.delivered.begin(), source_.delivered.end());
  for (std::size_t i = 0; i < feed_columns_.size(); ++i) {
    if (delivered.contains(source_.columns[i].id))
      delivered_.emplace_back(source_.columns[i].id, feed_columns_[i]);
  }
}

void Reader::detach() {
  if (feed_) feed_->remove_columns(feed_columns_);
  feed_.reset();
}

Reader::Selection Reader::select(const FeedRows& rows, Arena& arena) const {
  if (!condition_ || rows.batch.rows == 0) return take(rows, nullptr, rows.batch.rows, arena);
  std::uint64_t unusable = 0;
  auto* places = arena.allocate<std::uint32_t>(rows.batch.rows);
  Selection selection =
      take(rows, places, expr::select(*condition_, rows.batch, {arena, unusable}, places), arena);
  selection.unusable = unusable;
  return selection;
}

Reader::Selection Reader::take(const FeedRows& rows, const std::uint32_t* places, std::size_t count,
                               Arena& arena) const {
  if (count == 0) return {};
  const bool all = count == rows.batch.rows;
  const Batch batch = operators::empty_batch(count, flow_.plan().names.size(), arena);
  for (const auto& [own, shared] : delivered_) {
    batch.columns[own] = all ? rows.batch.columns[shared]
                             : operators::gather(rows.batch.columns[shared], places, count, arena);
  }
  return {batch, all ? nullptr : places};
}

void Reader::reject_unparsable(const FeedRows& rows, const Origin& origin) {
  const std::vector<format::Unparsable>& broken = rows.decoded->unparsable;
  auto next = broken.begin();
  // Both kinds are taken in the order of their lines.
  const auto reject_broken_before = [&](std::uint64_t record) {
    for (; next != broken.end() && next->record < record; ++next) {
      flow_.reject(origin.rejection(Verdict::Unparsable, next->record, next->reason, next->text));
    }
  };
  for (std::size_t row = 0; rows.verdicts && row < rows.batch.rows; ++row) {
    if (rows.verdicts[row] != Verdict::Unparsable) continue;
    reject_broken_before(rows.decoded->records[row]);
    flow_.reject(origin.rejection(Verdict::Unparsable, rows.decoded->records[row],
                                  feed_->explain(rows, row, Verdict::Unparsable, 0)));
  }
  reject_broken_before(UINT64_MAX);
}

Batch Reader::without_rejected(const FeedRows& rows, const Selection& selection, const Origin& origin,
                               operators::Turn& turn) {
  auto* kept = turn.arena.allocate<std::uint32_t>(selection.batch.rows);
  std::size_t count = 0;
  for (std::uint32_t i = 0; i < selection.batch.rows; ++i) {
    const std::uint32_t row = selection.rows ? selection.rows[i] : i;
    Verdict verdict = rows.verdicts ? rows.verdicts[row] : Verdict::OnTime;
    if (verdict == Verdict::Unparsable) continue;
    const Timestamp passed = verdict == Verdict::Late ? rows.watermarks[row] : watermark;
    if (verdict == Verdict::OnTime && rows.times[row].as_int() < watermark) verdict = Verdict::Late;
    if (verdict == Verdict::OnTime || !source_.rejects_by_time) {
      kept[count++] = i;
    } else {
      flow_.reject(
          origin.rejection(verdict, rows.decoded->records[row], feed_->explain(rows, row, verdict, passed)));
    }
  }
  return operators::gather(selection.batch, source_.delivered, kept, count, flow_.plan().names.size(),
                           turn.arena);
}

void Reader::deliver(const FeedRows& rows, const Selection& selection, const Origin& origin, Timestamp until,
                     operators::Turn& turn) {
  unusable_ += selection.unusable;
  // The plan is ahead of the feed if it borrowed another source's clock while this one was silent.
  const bool check = selection.batch.rows > 0 && (rows.verdicts || watermark > rows.watermark_before);
  push(check ? without_rejected(rows, selection, origin, turn) : selection.batch, until, turn);
}

void Reader::advance(Timestamp until, operators::Turn& turn) { push({}, until, turn); }

void Reader::push(const Batch& batch, Timestamp until, operators::Turn& turn) {
  if (!source_.finished) watermark = std::max(watermark, until);
  turn.width = flow_.plan().names.size();
  source_.entry->push(batch, watermark, turn);
}

void Reader::finish(const operators::Ending& ending, operators::Turn& turn) {
  turn.width = flow_.plan().names.size();
  source_.entry->finish(ending, turn);
}

}  // namespace weir::dataflow
