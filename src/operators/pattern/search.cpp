#include "operators/pattern/search.h"

#include <algorithm>

namespace weir::operators {

// Unlinks in a loop: a long match would overflow the stack.
Trail::~Trail() {
  while (before && before.use_count() == 1) before = std::shared_ptr(std::move(before->before));
}

Searcher::Searcher(const PatternSpec& spec, const ColumnList& columns, Counters& counters)
    : spec_(spec),
      columns_(columns),
      counters_(counters),
      terms_(spec.defines.calls),
      visited_(spec.automaton.steps().size()) {
  for (std::size_t variable = 0; variable < spec.conditions.size(); ++variable) {
    ColumnList read;
    need(read, spec.conditions[variable]);
    const auto of_the_match = [&](ColumnId id) {
      return id == spec.classifier || contains(spec.defines.outputs, id);
    };
    if (std::any_of(read.begin(), read.end(), of_the_match)) looks_back_ |= std::uint64_t{1} << variable;
  }
  ++round_;
  spread({}, next_);
  for (const PartialMatch& first : next_)
    first_variables_ |= std::uint64_t{1} << spec.automaton.steps()[first.step].first;
  next_.clear();
}

void Searcher::expire(Search& search, Timestamp time) const {
  if (!spec_.within) return;
  const auto alive = [&](const PartialMatch& partial) { return time - partial.started < *spec_.within; };
  search.partials.erase(search.partials.begin(),
                        std::find_if(search.partials.begin(), search.partials.end(), alive));
}

void Searcher::feed(Search& search, const PatternRow& row, std::uint64_t number, Turn& turn) {
  expire(search, row.time);
  if (!search.best && can_start(row.satisfies)) {
    ++round_;
    spread({.start = number, .started = row.time}, search.partials);
  }
  // Of two partial matches with the same future only the preferred one is kept. WITHIN makes the future
  // depend on the start, and a condition that looks back makes it depend on the terms.
  std::optional<Timestamp> started;
  for (PartialMatch& partial : search.partials) {
    if (!started || (spec_.within && partial.started != started)) {
      ++round_;
      futures_.clear();
      started = partial.started;
    }
    if (!try_row(partial, row, turn)) continue;
    if (terms_.size() > 0) {
      if (is_repeat(partial)) continue;
      ++round_;
    }
    if (spread(partial, next_)) {
      search.best = std::move(partial);
      break;
    }
  }
  drop_oldest_past_limits();
  search.partials.assign(std::make_move_iterator(next_.begin()), std::make_move_iterator(next_.end()));
  next_.clear();
}

void Searcher::drop_oldest_past_limits() {
  std::size_t kept = 0;
  for (std::size_t runs = 0; kept < std::min<std::size_t>(next_.size(), spec_.keying.limits.partial_matches);
       ++kept) {
    runs += next_[next_.size() - 1 - kept].trail->runs;
    if (runs > Trail::kMaxRuns) break;
  }
  counters_.dropped += next_.size() - kept;
  next_.erase(next_.begin(), next_.end() - static_cast<std::ptrdiff_t>(kept));
}

bool Searcher::try_row(PartialMatch& partial, const PatternRow& row, Turn& turn) {
  const std::uint32_t variable = spec_.automaton.steps()[partial.step].first;
  if (!looks_back(variable) && (row.satisfies >> variable & 1) == 0) return false;
  if (looks_back_ != 0) {
    const Arena::Mark mark = turn.arena.mark();
    const bool holds = try_looking_back(partial, variable, row, turn);
    turn.arena.rewind(mark);
    if (!holds) return false;
  }
  if (!partial.trail || partial.trail->variable != variable) {
    auto trail = std::make_shared<Trail>();
    trail->variable = variable;
    trail->runs = partial.trail ? partial.trail->runs + 1 : 1;
    trail->first = partial.rows;
    trail->before = std::move(partial.trail);
    partial.trail = std::move(trail);
  }
  ++partial.rows;
  ++partial.step;
  return true;
}

// A condition sees the terms with its own row already counted in.
bool Searcher::try_looking_back(PartialMatch& partial, std::uint32_t variable, const PatternRow& row,
                                Turn& turn) {
  const Batch batch = empty_batch(1, turn.width, turn.arena);
  for (std::size_t i = 0; i < columns_.size(); ++i) batch.columns[columns_[i]] = &row.row.values()[i];
  const Value classifier = Value::text(spec_.automaton.variables()[variable]);
  batch.columns[spec_.classifier] = &classifier;

  const expr::Context context{turn.arena, counters_.unusable};
  Block terms = terms_.create();
  if (partial.terms) terms_.merge(terms, *partial.terms);
  terms_.add(terms, terms_.evaluate(batch, spec_.keying.time, context), 0, {turn.arena, counters_});
  if (looks_back(variable)) {
    for (std::size_t i = 0; i < terms_.size(); ++i) {
      batch.columns[spec_.defines.outputs[i]] =
          turn.arena.filled(1, terms_.result(i, terms, {turn.arena, counters_}));
    }
    std::uint32_t selected = 0;
    if (expr::select(*spec_.conditions[variable], batch, context, &selected) == 0) return false;
  }
  partial.terms = std::make_shared<const Block>(std::move(terms));
  return true;
}

bool Searcher::is_repeat(const PartialMatch& partial) {
  std::string future;
  ByteWriter out(future);
  out.varint(partial.step);
  terms_.save(*partial.terms, out);
  return !futures_.insert(std::move(future)).second;
}

bool Searcher::spread(const PartialMatch& partial, std::vector<PartialMatch>& out) {
  using Kind = Automaton::Step::Kind;
  for (stack_.assign(1, partial.step); !stack_.empty();) {
    const std::uint32_t at = stack_.back();
    stack_.pop_back();
    if (std::exchange(visited_[at], round_) == round_) continue;
    const Automaton::Step& step = spec_.automaton.steps()[at];
    if (step.kind == Kind::Accept) return true;
    if (step.kind == Kind::Split) stack_.push_back(step.second);
    if (step.kind == Kind::Row) {
      out.emplace_back(partial).step = at;
    } else {
      stack_.push_back(step.first);
    }
  }
  return false;
}

}  // namespace weir::operators
