#include <algorithm>

#include "base/stored_ranges.h"
#include "operators/pattern/search.h"

namespace weir::operators {
namespace {

using Skip = sql::MatchRecognize::Skip;
constexpr std::uint64_t kMaxRowsPerMatch = 1'000'000;

// The search is a function of the rows, so only they are saved, and it is run again after a load.
struct KeyPattern {
  std::vector<PatternRow> rows;
  std::uint64_t first_held = 0;  // The number of rows[0].
  std::uint64_t first_needed = 0;
  std::uint64_t next_to_feed = 0;
  std::int64_t matches = 0;
  Search search;

  std::uint64_t end() const { return first_held + rows.size(); }
  const PatternRow& row(std::uint64_t number) const { return rows[number - first_held]; }
};

// Apart from the operator, so that the blocks in its states are destroyed before the sets that they refer to.
class PatternBase : public KeyedOperator {
 protected:
  explicit PatternBase(PatternSpec spec)
      : KeyedOperator(spec.keying),
        spec_(std::move(spec)),
        measures_(spec_.measures.calls),
        searcher_(spec_, stored_, counters_) {}

  PatternSpec spec_;
  ColumnList carried_, stored_;
  AggregateSet measures_;
  Searcher searcher_;
};

class Pattern final : public KeyedBy<KeyPattern, PatternBase> {
 public:
  explicit Pattern(PatternSpec spec) : KeyedBy(std::move(spec)) {}

  void prune(ColumnList& columns, const ColumnNames& names) override {
    ColumnList made = spec_.measures.outputs;
    made.insert(made.end(), {spec_.classifier, spec_.match_number, spec_.decided});
    const auto is_made = [&](ColumnId id) {
      return contains(made, id) || contains(spec_.defines.outputs, id);
    };
    std::erase_if(columns, is_made);
    outputs_ = carried_ = names.sorted(columns);
    outputs_.insert(outputs_.end(), made.begin(), made.end());

    need(columns, keying_.time);
    measures_.need_inputs(columns);
    searcher_.terms().need_inputs(columns);
    need(columns, spec_.conditions);
    std::erase_if(columns, is_made);
    stored_ = names.sorted(columns);
    need_keying(columns);
  }

  std::string describe(const ColumnNames& names) const override {
    std::string text = "match " + spec_.automaton.text() + describe_keys(names);
    if (spec_.within) text += " within " + format_duration(*spec_.within);
    constexpr const char* kSkips[] = {"", ", skip to next row", ", skip to first ", ", skip to last "};
    text += kSkips[static_cast<int>(spec_.skip)];
    if (spec_.skip >= Skip::ToFirst) text += spec_.automaton.variables()[spec_.skip_to];
    return text + " where " + names.sql(spec_.conditions) + ": " + names.list(stored_);
  }

  std::string limit_message() const override {
    return fmt::format(
        "a key has at most {} partial matches (max_matches) of {} rows, which change variable {} times in "
        "all, so bound the pattern with WITHIN; "
        "and {}",
        keying_.limits.partial_matches, kMaxRowsPerMatch, Trail::kMaxRuns, KeyedOperator::limit_message());
  }

 private:
  Timestamp final_watermark(const Ending&) const override { return kNever; }

  void process(const Batch& batch, Timestamp watermark, Turn& turn) override {
    Emitter out(*this, outputs_, turn);
    if (batch.rows > 0) {
      const std::uint64_t* satisfies = check_rows(batch, turn);
      for_each_row(batch, keys_of(batch, turn), out, [&](Slot slot, std::size_t row, Timestamp time) {
        KeyPattern& state = states_[slot];
        if (state.first_needed == state.end() && !searcher_.can_start(satisfies[row]))
          return table_.touch(slot);
        state.rows.push_back({time, satisfies[row], StoredRow(batch, row, stored_)});
        run(slot, time, time, out);
      });
    }
    advance(watermark, out);
  }

  const std::uint64_t* check_rows(const Batch& batch, Turn& turn) {
    auto* satisfies = turn.arena.filled<std::uint64_t>(batch.rows, 0);
    auto* rows = turn.arena.allocate<std::uint32_t>(batch.rows);
    for (std::uint32_t variable = 0; variable < spec_.conditions.size(); ++variable) {
      if (searcher_.looks_back(variable)) continue;
      const std::size_t count = expr::select(*spec_.conditions[variable], batch, context(turn), rows);
      for (std::size_t i = 0; i < count; ++i) satisfies[rows[i]] |= std::uint64_t{1} << variable;
    }
    return satisfies;
  }

  void on_timer(Slot slot, Timestamp time, Emitter& out) override {
    run(slot, time == kEndOfInput ? states_[slot].rows.back().time : time, time + 1, out);
  }

  // No row before `horizon` can still come.
  void run(Slot slot, Timestamp now, Timestamp horizon, Emitter& out) {
    KeyPattern& state = states_[slot];
    Search& search = state.search;
    while (true) {
      for (; state.next_to_feed < state.end() && !search.decided(); ++state.next_to_feed) {
        searcher_.feed(search, state.row(state.next_to_feed), state.next_to_feed, out.turn());
      }
      searcher_.expire(search, horizon);
      if (horizon > kEndOfInput) search.partials.clear();
      counters_.dropped += std::erase_if(search.partials, [&](const PartialMatch& partial) {
        return state.next_to_feed - partial.start >= kMaxRowsPerMatch;
      });
      if (!search.decided()) break;
      const std::vector<std::uint32_t> variables = variables_of(*search.best);
      send_match(state, search.best->start, variables, now, out);
      state.next_to_feed = search.best->start + rows_to_skip(variables);
      search.best.reset();
    }
    wait(slot);
  }

  void wait(Slot slot) {
    KeyPattern& state = states_[slot];
    const std::vector<PartialMatch>& partials = state.search.partials;
    state.first_needed = partials.empty() ? state.end() : partials.front().start;
    if (const std::uint64_t unneeded = state.first_needed - state.first_held;
        unneeded * 2 >= state.rows.size()) {
      state.rows.erase(state.rows.begin(), state.rows.begin() + static_cast<std::ptrdiff_t>(unneeded));
      state.first_held = state.first_needed;
    }
    table_.touch(slot);
    if (partials.empty()) return table_.set_timer(slot, kNever);
    table_.set_timer(slot, spec_.within ? partials.front().started + *spec_.within - 1 : kEndOfInput);
  }

  static std::vector<std::uint32_t> variables_of(const PartialMatch& match) {
    std::vector<std::uint32_t> variables(match.rows);
    std::uint32_t end = match.rows;
    for (const Trail* trail = match.trail.get(); trail; trail = trail->before.get())
      std::fill(variables.begin() + trail->first, variables.begin() + std::exchange(end, trail->first),
                trail->variable);
    return variables;
  }

  // SQL makes it an error to skip to the first row or to no row. No row may stop a rule, so these go to the
  // next row.
  std::size_t rows_to_skip(const std::vector<std::uint32_t>& variables) const {
    if (spec_.skip == Skip::PastLastRow) return variables.size();
    std::size_t target = 0;
    for (std::size_t i = 0; i < variables.size() && spec_.skip != Skip::ToNextRow; ++i) {
      if (variables[i] != spec_.skip_to) continue;
      target = i;
      if (spec_.skip == Skip::ToFirst) break;
    }
    return std::max<std::size_t>(target, 1);
  }

  Batch batch_of(const KeyPattern& state, std::uint64_t start, const std::vector<std::uint32_t>& variables,
                 Turn& turn) const {
    const Batch batch = empty_batch(variables.size(), turn.width, turn.arena);
    for (std::size_t column = 0; column <= stored_.size(); ++column) {
      auto* values = turn.arena.allocate<Value>(batch.rows);
      for (std::size_t i = 0; i < batch.rows; ++i) {
        values[i] = column < stored_.size() ? state.row(start + i).row[column]
                                            : Value::text(spec_.automaton.variables()[variables[i]]);
      }
      batch.columns[column < stored_.size() ? stored_[column] : spec_.classifier] = values;
    }
    return batch;
  }

  void send_match(KeyPattern& state, std::uint64_t start, const std::vector<std::uint32_t>& variables,
                  Timestamp now, Emitter& out) {
    Turn& turn = out.turn();
    const Arena::Mark mark = turn.arena.mark();
    const AggregateContext aggregating{turn.arena, counters_};
    const Batch batch = batch_of(state, start, variables, turn);
    const AggregateInput* inputs = measures_.evaluate(batch, keying_.time, context(turn));
    const Block whole = measures_.create(), so_far = spec_.all_rows ? measures_.create() : nullptr;
    measures_.add({turn.arena.filled(batch.rows, whole.get()), batch.rows}, inputs, 0, aggregating);
    ++state.matches;
    for (std::size_t row = spec_.all_rows ? 0 : batch.rows - 1; row < batch.rows; ++row) {
      if (so_far) measures_.add(so_far, inputs, row, aggregating);
      out.put(batch, row, carried_);
      for (std::size_t i = 0; i < measures_.size(); ++i) {
        out.put(measures_.result(i, so_far && !spec_.measures.final[i] ? so_far : whole, aggregating));
      }
      out.put(batch.columns[spec_.classifier][row]);
      out.put(Value::integer(state.matches));
      out.put(Value::time(now));
      out.end_row();
    }
    turn.arena.rewind(mark);
  }

  void save_key(Slot slot, ByteWriter& out) const override {
    const KeyPattern& state = states_[slot];
    out.fixed(state.matches);
    out.varint(state.end() - state.first_needed);
    for (std::uint64_t number = state.first_needed; number < state.end(); ++number) {
      out.fixed(state.row(number).time);
      out.varint(state.row(number).satisfies);
      state.row(number).row.save(out);
    }
  }

  void load_key(Slot slot, ByteReader& in) override {
    KeyPattern& state = states_[slot];
    const std::size_t time = std::ranges::find(stored_, keying_.time) - stored_.begin();
    state.matches = read_tally(in);
    for (std::size_t left = in.count(); left > 0; --left) {
      state.rows.push_back({read_moment(in), in.varint(), StoredRow(in, stored_.size())});
      if (state.rows.back().row[time].as_int() != state.rows.back().time) return in.fail();
    }
    if (state.rows.empty() && table_.timer(slot) != kNever) in.fail();
  }
};

}  // namespace

OperatorPtr make_pattern(PatternSpec spec) { return std::make_unique<Pattern>(std::move(spec)); }

}  // namespace weir::operators
