#include "dataflow/engine.h"

#include "base/log.h"

namespace weir::dataflow {
namespace {

// Rules that feed each other can multiply a message at every hop.
constexpr std::size_t kMaxEchoes = 1'000'000;
constexpr std::size_t kMaxLinks = 10'000;

// A source that has had no row has no clock, and would hold a join or a union for ever.
bool borrows_clock(const Reader& reader) {
  return !reader.live->clock().started() && reader.live->clock().runs();
}

}  // namespace

bool Engine::ingest(const Input& input) {
  if (!chained_flows_.empty() && has_wake_by(input.arrival)) catch_up(input.arrival);
  return route(input);
}

Link* Engine::find_link(std::string_view name) {
  if (name.empty()) return nullptr;
  if (const auto known = links_.find(name); known != links_.end()) return &known->second;
  if (links_.size() >= kMaxLinks) return nullptr;
  return &(links_[std::string(name)] = {std::string(name), kLongAgo, kLongAgo, max_wait_, {}});
}

bool Engine::is_from_its_node(const Input& input, const LiveFeed& feed) const {
  if (feed.node().empty()) return true;
  return input.node.empty() ? node_.empty() || node_ == feed.node() : input.node == feed.node();
}

bool Engine::route(const Input& input) {
  Link* link = find_link(input.link);
  const Timestamp arrival = link ? std::min(input.first_arrival, input.arrival) : input.arrival;
  bool matters = link != nullptr, alone = false, chained = false;
  std::vector<LiveFeed*> matched = std::move(matched_);  // Catching up may route other messages.
  matched.clear();
  routes_.for_filters_matching(input.topic, [&](const std::vector<LiveFeed*>& feeds) {
    for (LiveFeed* feed : feeds) {
      if (input.stored && !input.clears() &&
          (!feed->table || (!input.table.empty() && input.table != feed->table->name())))
        continue;
      if (!is_from_its_node(input, *feed)) continue;
      matched.push_back(feed);
      chained |= feed->chained_readers > 0;
      matters |= chained || feed->stateful_readers > 0 || feed->remembers();
      alone |= feed->table || !feed->clock().started() || (link && !feed->follows(*link));
    }
  });
  // A table's change, a clock's start and a new link each alter what other messages do, so they come at an
  // exact point.
  if (alone) catch_up(input.arrival);
  now_ = std::max(now_, input.arrival);
  if (link) {
    if (!input.ahead) link->frontier = std::max(link->frontier, arrival);
    link->heard = now_;
    moved_links_.insert(link);
  }
  for (LiveFeed* feed : matched) {
    if (input.clears() && feed->table) {
      if (auto& table = static_cast<operators::Table&>(feed->table->plan().root()); table.follows_topics()) {
        table.erase_rows_from(input.topic);
        on_table_changed(table);
        continue;
      }
    }
    if (link && !feed->follows(*link)) feed->follow(*link);
    if (!feed->clock().started()) advance_borrowers(*feed);
    if (feed->waiting.empty()) waiting_.push_back(feed);
    feed->waiting.push_back({input.topic, input.payload, arrival, feed->held(now_), input.line});
  }
  matched_ = std::move(matched);
  // Among chained rules, the timers that it frees must fire before the next message, wherever the batch ends.
  if (alone || chained || (link && link->frees_a_feed() && !chained_flows_.empty())) flush();
  return matters;
}

void Engine::advance_borrowers(LiveFeed& feed) {
  for (Reader* reader : feed.readers()) {
    if (reader->flow().readers().size() > 1) advance_flow(reader->flow());
  }
}

void Engine::advance(Timestamp now) {
  catch_up(now);
  turn_.arena.reset();
}

void Engine::catch_up(Timestamp now) {
  flush();
  if (!chaining_) run_timers(now);
  now_ = std::max(now_, now);
}

void Engine::flush() {
  deliver_waiting();
  if (!chaining_ && !chained_.empty()) deliver_chained();
}

void Engine::deliver_waiting() {
  turn_.arrival = now_;
  for (LiveFeed* feed : waiting_) {
    const Arena::Mark mark = turn_.arena.mark();
    const bool started = feed->clock().started();
    feed->deliver(now_, turn_, decoded_, touched_);
    if (!started) touched_.insert(touched_.end(), feed->readers().begin(), feed->readers().end());
    turn_.arena.rewind(mark);
  }
  for (Reader* reader : touched_) {
    Flow& flow = reader->flow();
    // One with a single source was given the watermark with its rows.
    if (flow.readers().size() > 1 || !flow.plan().watched_tables.empty()) advance_flow(flow);
    if (flow.stateful()) schedule(flow);
    if (flow.kind() == Flow::Kind::Table) on_table_changed(flow.plan().root());
  }
  for (LiveFeed* feed : waiting_) schedule(*feed);
  for (const Link* link : moved_links_) {
    while (link->frees_a_feed()) schedule(*link->blocked.begin()->second);
  }
  touched_.clear();
  waiting_.clear();
  moved_links_.clear();
}

void Engine::chain(const Flow& from, std::string_view topic, std::string_view payload) {
  if (!read_flows_.contains(&from)) return;
  bool is_read = false;
  routes_.for_filters_matching(topic, [&](const auto&) { is_read = true; });
  if (is_read) chained_.push_back({&from, std::string(topic), std::string(payload)});
}

void Engine::deliver_chained() {
  chaining_ = true;
  std::size_t echoes = 0;
  for (int hop = 1; !chained_.empty(); ++hop) {
    const std::vector<Chained> messages = std::exchange(chained_, {});
    if (hop > 2) echoes += messages.size();
    for (const Chained& message : messages) {
      if (hop < kMaxHops && echoes <= kMaxEchoes) {
        route({message.topic, message.payload, now_});
      } else if (message.from->loops_stopped++ == 0) {
        log::warning(
            "rule {} is in a loop: its message on {} has been through {} rules, and no rule will read it",
            message.from->name(), message.topic, hop);
      }
    }
    deliver_waiting();
  }
  chaining_ = false;
}

// A wake that is too early must have no effect, since a restored engine would not have it.
bool Engine::has_wake_by(Timestamp until) {
  while (next_wake() <= until) {
    LiveFeed& feed = feeds_.find(wakes_.begin()->second)->second;
    if (feed.next_wake() <= feed.wake) return true;
    schedule(feed);
  }
  return false;
}

void Engine::run_timers(Timestamp until) {
  std::vector<Reader*> due;
  while (has_wake_by(until)) {
    LiveFeed& feed = feeds_.find(wakes_.begin()->second)->second;
    now_ = std::max(now_, chained_flows_.empty() ? until : next_wake());
    due.clear();
    feed.add_due_readers(now_, due);
    for (Reader* reader : due) {
      advance_flow(reader->flow());
      schedule(reader->flow());
      if (reader->flow().kind() == Flow::Kind::Table) on_table_changed(reader->flow().plan().root());
    }
    schedule(feed);
    flush();
  }
}

void Engine::advance_flow(Flow& flow) {
  if (flow.paused || now_ == kLongAgo) return;
  turn_.arrival = now_;
  Timestamp lowest = kNever;
  for (Reader& reader : flow.readers()) {
    if (!reader.live || borrows_clock(reader)) continue;
    reader.advance(reader.live->clock().watermark(reader.live->held(now_)), turn_);
    lowest = std::min(lowest, reader.watermark);
  }
  for (Reader& reader : flow.readers()) {
    if (reader.live && borrows_clock(reader) && lowest != kNever) reader.advance(lowest, turn_);
  }
}

void Engine::on_table_changed(const operators::Operator& table) {
  for (auto [watcher, last] = watchers_.equal_range(&table); watcher != last; ++watcher) {
    advance_flow(*watcher->second);
    schedule(*watcher->second);
  }
}

void Engine::schedule(Flow& flow) {
  if (workers_ && !flow.plan().replicated.empty()) busy_flows_.insert(&flow);
  const auto due_of = [](const Reader& reader) { return reader.source().entry->next_due(); };
  Timestamp borrowed = kNever;
  for (const Reader& reader : flow.readers()) {
    if (reader.live && borrows_clock(reader)) borrowed = std::min(borrowed, due_of(reader));
  }
  for (Reader& reader : flow.readers()) {
    if (!reader.live) continue;
    Timestamp due = kNever;
    for (const Timestamp each : {due_of(reader), borrowed}) {
      if (each > reader.watermark && !flow.paused) due = std::min(due, each);
    }
    reader.live->set_due(reader, due);
    schedule(*reader.live);
  }
}

void Engine::schedule(LiveFeed& feed) {
  feed.wait_for_links();
  const Timestamp wake = feed.next_wake();
  if (wake == feed.wake) return;
  wakes_.erase({feed.wake, feed.key()});
  feed.wake = wake;
  if (wake < kNever) wakes_.emplace(wake, feed.key());
}

void Engine::resume_flow(Flow& flow) {
  for (Reader& reader : flow.readers()) {
    if (reader.live)
      reader.source().entry->resume(SourceClock(reader.live->clock()).read(reader.live->held(now_)));
  }
}

void Engine::resume(Timestamp now) {
  flush();
  collect(true);
  const Timestamp stopped = std::exchange(now_, std::max(now_, now));
  for (auto& [name, link] : links_) {
    if (link.heard + max_wait_ > stopped) link.heard = now_;
    moved_links_.insert(&link);
  }
  for (Flow* flow : flows_) resume_flow(*flow);
  advance(now);
}

void Engine::rewind(Timestamp now) {
  flush();
  collect(true);
  now_ = now;
  for (auto& [name, link] : links_) {
    link.frontier = std::min(link.frontier, now);
    link.heard = std::min(link.heard, now);
  }
  for (auto& [key, feed] : feeds_) feed.clock().rewind(now);
  for (Flow* flow : flows_) {
    for (Reader& reader : flow->readers()) reader.watermark = kLongAgo;
    resume_flow(*flow);
    schedule(*flow);
  }
}

void Engine::start(Flow& flow) {
  if (flow.plan().watched_tables.empty()) return;
  advance_flow(flow);
  schedule(flow);
}

void Engine::finish(Timestamp until) {
  advance(std::max(now_, until));
  std::set<const Flow*> finished;
  for (const Flow::Kind kind : {Flow::Kind::Table, Flow::Kind::Rule, Flow::Kind::Query}) {
    for (Flow* flow : flows_) {
      if (flow->kind() == kind) finish_flow(*flow, until, finished);
    }
  }
}

// Its writers end first, so that it sees their last rows.
void Engine::finish_flow(Flow& flow, Timestamp until, std::set<const Flow*>& finished) {
  if (!finished.insert(&flow).second || flow.paused) return;
  if (const std::set<const Flow*> writers = graph_.writers_to(flow); !writers.empty()) {
    for (Flow* writer : flows_) {
      if (writers.contains(writer)) finish_flow(*writer, until, finished);
    }
  }
  for (Reader& reader : flow.readers()) {
    if (reader.live)
      reader.finish({std::max(reader.live->clock().last_time_seen(now_), until), false}, turn_);
  }
  if (flow.reads(plan::Source::Kind::Topic)) flow.paused = true;
  schedule(flow);
  flush();
}

void Engine::on_rows(const Flow& flow, std::span<const Value* const> columns, std::size_t rows,
                     Arena& arena) {
  outputs_.on_rows(flow, columns, rows, arena);
}

void Engine::on_output(const Output& output) {
  outputs_.on_output(output);
  if (output.flow.plan().sinks[output.sink].kind == plan::Sink::Kind::Topic)
    chain(output.flow, output.target, output.body);
}

void Engine::on_rejected(const Flow& flow, const Rejection& rejection) {
  outputs_.on_rejected(flow, rejection);
  if (read_flows_.contains(&flow) && flow.kind() != Flow::Kind::Query)
    chain(flow, rejected_topic(flow.name()), rejection.to_json());
}

}  // namespace weir::dataflow
