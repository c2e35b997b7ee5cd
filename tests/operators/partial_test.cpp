#include "operators/core/partial.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "data/json.h"
#include "operators/window/windows.h"

namespace weir::operators {
namespace {

enum Column : ColumnId { kKey, kTime, kX, kY, kFirstOutput };
using Row = std::array<Value, kFirstOutput>;

struct Cell {
  std::string json;
  std::optional<double> real;
};

class Collector final : public Operator {
 public:
  explicit Collector(ColumnList columns) : columns_(std::move(columns)) {}
  void prune(ColumnList&, const ColumnNames&) override {}
  std::string describe(const ColumnNames&) const override { return {}; }
  std::vector<Cell> cells;

 private:
  void process(const Batch& batch, Timestamp, Turn&) override {
    for (std::size_t row = 0; row < batch.rows; ++row) {
      for (const ColumnId id : columns_) {
        const Value value = batch.columns[id][row];
        append_json(cells.emplace_back().json, value);
        if (value.is(Type::Float)) cells.back().real = value.as_float();
      }
    }
  }
  ColumnList columns_;
};

AggregateCall call_of(const AggregateFunction& function, bool distinct = false) {
  Exprs args{expr::column(kX), expr::column(kY)};
  args.resize(function.arguments);
  return {&function, args, nullptr, distinct, 0.25};
}

struct Windows {
  Windows(const std::vector<AggregateCall>& calls, const TimeWindow& window)
      : outputs(columns_for(calls.size())),
        collector(outputs),
        op(make_time_windows({{{expr::column(kKey)}, kTime}, calls, outputs}, window)) {
    op->connect(&collector);
    turn.width = outputs.back() + 1;
  }
  static ColumnList columns_for(std::size_t aggregates) {
    ColumnList columns(aggregates + 4);
    std::iota(columns.begin(), columns.end(), ColumnId{kFirstOutput});
    return columns;
  }
  Mergeable& mergeable() { return dynamic_cast<Mergeable&>(*op); }
  Batch batch_of(const Row& row) {
    const Batch batch = empty_batch(1, turn.width, turn.arena);
    for (ColumnId id = 0; id < kFirstOutput; ++id) batch.columns[id] = &row[id];
    return batch;
  }

  ColumnList outputs;
  Collector collector;
  OperatorPtr op;
  Turn turn;
};

std::vector<AggregateCall> every_unordered_aggregate() {
  std::vector<AggregateCall> calls;
  for (const AggregateFunction& function : aggregate_functions()) {
    if (function.needs_order) continue;
    calls.push_back(call_of(function));
    if (function.make(0.25, true)) calls.push_back(call_of(function, true));
  }
  return calls;
}

// No two rows tie in time or in y, for then the pick would rightly depend on which came first.
Row random_row(std::mt19937& random, Timestamp not_before, int serial) {
  const Value keys[] = {Value::text("a"), Value::text("a key of more than fifteen bytes"), Value::integer(1),
                        Value::real(1), Value()};
  const auto number = static_cast<int>(random() % 20);
  const Value values[] = {Value::integer(number), Value::real(number + 0.5), Value(), Value::text("error")};
  return {keys[random() % 5], Value::time(not_before + static_cast<int>(random() % 30) * kMinute + serial),
          values[random() % 4], Value::integer(serial * 7919 % 10'007)};
}

// Three sources, each of which sends a row as it is or summed up, and takes its summaries when it likes.
void feed(Windows& plain, Windows& mixed, std::mt19937& random) {
  const std::unique_ptr<Partial> partials[] = {
      mixed.mergeable().make_partial(), mixed.mergeable().make_partial(), mixed.mergeable().make_partial()};
  Timestamp watermark = 1'761'433'200 * kSecond;  // Two hours before Berlin's clocks go back.
  const auto send = [&](Partial& partial) {
    std::vector<Partial::Summary> summaries;
    partial.take(summaries);
    for (const Partial::Summary& summary : summaries) {
      EXPECT_GE(summary.time, watermark);
      EXPECT_TRUE(mixed.mergeable().merge(summary.bytes, mixed.turn));
    }
  };
  for (int serial = 0; serial < 600; ++serial) {
    const Row row = random_row(random, watermark, serial);
    plain.op->push(plain.batch_of(row), kLongAgo, plain.turn);
    Partial& source = *partials[random() % 3];
    if (random() % 4 == 0) {
      mixed.op->push(mixed.batch_of(row), kLongAgo, mixed.turn);
    } else {
      source.add(mixed.batch_of(row), mixed.turn);
    }
    if (random() % 40 == 0) send(source);
    if (serial % 60 != 59) continue;
    for (const auto& partial : partials) send(*partial);
    watermark += static_cast<int>(random() % 50) * kMinute;
    for (Windows* each : {&plain, &mixed}) each->op->push({}, watermark, each->turn);
  }
  for (Windows* each : {&plain, &mixed}) each->op->finish({}, each->turn);
}

TEST(Partial, AnyMixOfRowsAndSummariesGivesWhatRowsAloneGive) {
  const Zone berlin = *Zone::named("Europe/Berlin");
  const TimeWindow windows[] = {{20 * kMinute, 20 * kMinute},
                                {30 * kMinute, 20 * kMinute},
                                {10 * kMinute, 25 * kMinute},
                                {2 * kHour, kHour, berlin}};
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Windows plain(every_unordered_aggregate(), windows[seed % 4]);
    Windows mixed(every_unordered_aggregate(), windows[seed % 4]);
    feed(plain, mixed, random);

    const std::vector<Cell>&expected = plain.collector.cells, &found = mixed.collector.cells;
    ASSERT_GT(expected.size(), 10 * plain.outputs.size());
    ASSERT_EQ(found.size(), expected.size());
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (found[i].real && expected[i].real) {
        ASSERT_NEAR(*found[i].real, *expected[i].real, 1e-7) << i;
      } else {
        ASSERT_EQ(found[i].json, expected[i].json) << i;
      }
    }
    EXPECT_EQ(mixed.op->counters().rows_in, plain.op->counters().rows_in);
    EXPECT_EQ(mixed.op->counters().unusable, plain.op->counters().unusable);
  }
}

TEST(Partial, IsRefusedForAggregatesThatNeedRowsInOrder) {
  for (const char* name : {"time_weighted_avg", "array_agg", "string_agg", "mode"}) {
    Windows windows({call_of(*find_aggregate("sum")), call_of(*find_aggregate(name))}, {kMinute, kMinute});
    EXPECT_EQ(windows.mergeable().make_partial(), nullptr) << name;
  }
}

TEST(Partial, SendsOneSummaryForAKeyAndPaneAndItIsRefusedIfCutOrPadded) {
  Windows windows({call_of(*find_aggregate("avg"))}, {kMinute, kMinute});
  const auto partial = windows.mergeable().make_partial();
  for (int i = 0; i < 5000; ++i) {
    const Row row{Value::text("oven"), Value::time(i), Value::integer(i)};
    partial->add(windows.batch_of(row), windows.turn);
  }
  std::vector<Partial::Summary> summaries;
  partial->take(summaries);
  partial->take(summaries);
  ASSERT_EQ(summaries.size(), 1);
  EXPECT_EQ(summaries[0].time, kMinute - 1);
  EXPECT_EQ(summaries[0].key_group, key_group(encode_key(Value::text("oven"), windows.turn.arena)));

  const std::string& bytes = summaries[0].bytes;
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(windows.mergeable().merge(bytes.substr(0, size), windows.turn)) << size;
  EXPECT_FALSE(windows.mergeable().merge(bytes + "x", windows.turn));
  EXPECT_EQ(windows.op->held(), 0);
}

}  // namespace
}  // namespace weir::operators
