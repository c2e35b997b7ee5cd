#include <algorithm>

#include "base/stored_ranges.h"
#include "operators/core/emitter.h"
#include "operators/core/stored_row.h"
#include "operators/relational/relational.h"

namespace weir::operators {
namespace {

struct Waiting {
  Timestamp time = 0;
  std::int64_t tie = 0;
  std::uint64_t sequence = 0;
  StoredRow row;
};

struct Later {
  bool operator()(const Waiting& a, const Waiting& b) const {
    return std::tie(a.time, a.tie, a.sequence) > std::tie(b.time, b.tie, b.sequence);
  }
};

// Most rows come in order and join a queue; only the others pay for the heap.
class WaitingRows {
 public:
  std::size_t size() const { return queue_.size() - head_ + heap_.size(); }
  const Waiting& front() const { return heap_is_first() ? heap_.front() : queue_[head_]; }

  void push(Waiting waiting) {
    if (head_ == queue_.size() || Later{}(waiting, queue_.back()))
      return queue_.push_back(std::move(waiting));
    heap_.push_back(std::move(waiting));
    std::push_heap(heap_.begin(), heap_.end(), Later{});
  }
  void pop() {
    if (heap_is_first()) {
      std::pop_heap(heap_.begin(), heap_.end(), Later{});
      return heap_.pop_back();
    }
    queue_[head_++].row = {};
    if (head_ * 2 < queue_.size()) return;
    queue_.erase(queue_.begin(), queue_.begin() + static_cast<std::ptrdiff_t>(head_));
    head_ = 0;
  }
  template <typename Visit>
  void for_each(Visit visit) const {
    std::for_each(queue_.begin() + static_cast<std::ptrdiff_t>(head_), queue_.end(), visit);
    std::for_each(heap_.begin(), heap_.end(), visit);
  }

 private:
  bool heap_is_first() const {
    return head_ == queue_.size() || (!heap_.empty() && Later{}(queue_[head_], heap_.front()));
  }

  std::vector<Waiting> queue_;
  std::size_t head_ = 0;
  std::vector<Waiting> heap_;
};

class TimeOrder final : public Operator {
 public:
  explicit TimeOrder(TimeOrderSpec spec) : spec_(spec) {}

  void prune(ColumnList& columns, const ColumnNames& names) override {
    need(columns, spec_.time);
    carried_ = names.sorted(columns);
    if (spec_.tie) need(columns, *spec_.tie);
  }
  std::string describe(const ColumnNames& names) const override {
    return "time order: " + names.list(carried_);
  }
  std::size_t held() const override { return waiting_.size(); }
  std::string limit_message() const override {
    return fmt::format(
        "rows waiting to be put in time order may take {} bytes; state a shorter `lateness`, or raise "
        "max_buffer",
        spec_.limits.buffer_bytes);
  }

  void finish(const Ending& ending, Turn& turn) override {
    Emitter out(*this, carried_, turn);
    release(kNever, out);
    out.send(kLongAgo);
    Operator::finish(ending, turn);
  }
  Timestamp next_due() const override {
    return std::min(waiting_.size() == 0 ? kNever : waiting_.front().time + margin(), Operator::next_due());
  }

  bool stateful() const override { return true; }
  void begin_save(Snapshot& into) override {
    ByteWriter out(into.shared);
    out.varint(sequence_);
    waiting_.for_each([&](const Waiting& each) {
      out.fixed(each.time);
      out.fixed(each.tie);
      out.varint(each.sequence);
      each.row.save(out);
    });
  }
  bool load(const Snapshot& snapshot) override {
    ByteReader in(snapshot.shared);
    sequence_ = in.varint();
    const std::size_t column = std::ranges::find(carried_, spec_.time) - carried_.begin();
    while (!in.at_end()) {
      Waiting waiting{read_moment(in), in.fixed<std::int64_t>(), in.varint(), StoredRow(in, carried_.size())};
      if (waiting.row[column].as_int() != waiting.time) return false;
      hold(std::move(waiting));
    }
    return in.ok();
  }

 private:
  Micros margin() const { return spec_.tie ? 1 : 0; }
  static std::size_t cost(const Waiting& waiting) { return sizeof waiting + waiting.row.bytes(); }

  void process(const Batch& batch, Timestamp watermark, Turn& turn) override {
    const Timestamp until = watermark - margin();
    if (waiting_.size() == 0 && can_pass(batch, until)) return emit(batch, watermark, turn);
    for (std::size_t row = 0; row < batch.rows; ++row) {
      if (bytes_ > spec_.limits.buffer_bytes) {
        ++counters_.dropped;
        continue;
      }
      hold({batch.columns[spec_.time][row].as_int(), spec_.tie ? batch.columns[*spec_.tie][row].as_int() : 0,
            ++sequence_, StoredRow(batch, row, carried_)});
    }
    Emitter out(*this, carried_, turn);
    release(until, out);
    out.send(watermark);
  }

  bool can_pass(const Batch& batch, Timestamp until) const {
    if (batch.rows == 0) return true;
    const Value* times = batch.columns[spec_.time];
    return !spec_.tie && times[batch.rows - 1].as_int() <= until &&
           std::is_sorted(times, times + batch.rows,
                          [](Value a, Value b) { return a.as_int() < b.as_int(); });
  }

  void hold(Waiting waiting) {
    bytes_ += cost(waiting);
    waiting_.push(std::move(waiting));
  }

  void release(Timestamp until, Emitter& out) {
    while (waiting_.size() > 0 && waiting_.front().time <= until) {
      out.put(waiting_.front().row.values());
      out.end_row();
      bytes_ -= cost(waiting_.front());
      waiting_.pop();
    }
  }

  TimeOrderSpec spec_;
  ColumnList carried_;
  WaitingRows waiting_;
  std::uint64_t sequence_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

OperatorPtr make_time_order(TimeOrderSpec spec) { return std::make_unique<TimeOrder>(spec); }

}  // namespace weir::operators
