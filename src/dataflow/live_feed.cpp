#include "dataflow/live_feed.h"

namespace weir::dataflow {

LiveFeed::LiveFeed(std::string key, const plan::Source& source)
    : key_(std::move(key)),
      filter_(source.target),
      node_(source.node),
      settings_(source.settings),
      feed_(std::make_shared<Feed>(source)) {}

LiveFeed::~LiveFeed() {
  for (Link* link : links_) {
    link->feeds.erase(this);
    link->blocked.erase({blocked_until_, this});
  }
}

void LiveFeed::add(Reader& reader) {
  reader.attach(feed_);
  readers_.add(reader);
  stateful_readers += reader.flow().stateful() ? 1 : 0;
  if (reader.flow().kind() == Flow::Kind::Table) table = &reader.flow();
  const auto is_new = [this](ColumnId id) { return feed_->column(id).users == 1; };
  if (std::any_of(reader.feed_columns().begin(), reader.feed_columns().end(), is_new)) make_decoder();
}

void LiveFeed::remove(Reader& reader) {
  const auto is_last = [this](ColumnId id) { return feed_->column(id).users == 1; };
  const bool narrows = std::any_of(reader.feed_columns().begin(), reader.feed_columns().end(), is_last);
  set_due(reader, kNever);
  readers_.remove(reader);
  reader.detach();
  stateful_readers -= reader.flow().stateful() ? 1 : 0;
  if (narrows && !readers().empty()) make_decoder();
}

void LiveFeed::make_decoder() {
  std::string learnt;
  ByteWriter out(learnt);
  const bool had_one = decoder_ != nullptr;
  if (had_one) decoder_->save(out);
  decoder_ = format::make_message_decoder(settings_, feed_->fields());
  ByteReader in(learnt);
  had_one ? decoder_->load(in) : decoder_->save(out);
  remembers_ = !learnt.empty();
}

void LiveFeed::follow(Link& link) {
  link.feeds.insert(this);
  links_.push_back(&link);
}

const Link* LiveFeed::holding_link(Timestamp now) const {
  const Link* holding = nullptr;
  Timestamp lowest = now;
  for (const Link* link : links_) {
    if (const Timestamp time = link->time_at(now); time < lowest) {
      lowest = time;
      holding = link;
    }
  }
  return holding;
}

Timestamp LiveFeed::held(Timestamp now) const {
  const Link* link = holding_link(now);
  return link ? link->time_at(now) : now;
}

Timestamp LiveFeed::when_held_reaches(Timestamp time) const {
  Timestamp when = time;
  for (const Link* link : links_) {
    if (link->frontier < time) when = std::max(when, link->heard + link->max_wait);
  }
  return std::min(when, kNever);
}

void LiveFeed::deliver(Timestamp now, operators::Turn& turn, format::Decoded& decoded,
                       std::vector<Reader*>& touched) {
  auto* payloads = turn.arena.allocate<format::Payload>(waiting.size());
  for (std::size_t i = 0; i < waiting.size(); ++i) payloads[i] = {waiting[i].topic, waiting[i].payload};
  decoded.want_names = feed_->wants_names();
  decoder_->decode({payloads, waiting.size()}, turn.arena, decoded);
  const Origin origin{waiting};
  FeedRows rows = feed_->shape(decoded, origin, turn.arena);
  feed_->judge(rows, origin, turn.arena);
  const Timestamp watermark = clock().watermark(held(now));
  if (!decoded.unparsable.empty() ||
      (rows.verdicts &&
       std::count(rows.verdicts, rows.verdicts + rows.batch.rows, Verdict::Unparsable) > 0)) {
    for (Reader* reader : readers()) {
      if (!reader->flow_is_paused()) reader->reject_unparsable(rows, origin);
    }
  }
  readers_.select(rows, feed_->width(), turn.arena, [&](Reader& reader, const Reader::Selection& selection) {
    if (selection.batch.rows == 0 && selection.unusable == 0) return;
    reader.deliver(rows, selection, origin, watermark, turn);
    touched.push_back(&reader);
  });
  // Thousands of feeds must not each keep the room that their largest burst took.
  constexpr std::size_t kKeptEnvelopes = 16;
  if (waiting.capacity() > kKeptEnvelopes) waiting = std::vector<Envelope>();
  waiting.clear();
}

void LiveFeed::set_due(Reader& reader, Timestamp due) {
  if (due == reader.due) return;
  due_.erase({reader.due, &reader});
  reader.due = due;
  if (due < kNever) due_.emplace(due, &reader);
}

Timestamp LiveFeed::next_due_time() const {
  return due_.empty() ? kNever : feed_->clock().when_watermark_reaches(due_.begin()->first);
}

Timestamp LiveFeed::next_wake() const { return when_held_reaches(next_due_time()); }

void LiveFeed::wait_for_links() {
  if (links_.empty()) return;
  const Timestamp time = next_due_time();
  for (Link* link : links_) {
    link->blocked.erase({blocked_until_, this});
    if (link->frontier < time && time < kNever) link->blocked.emplace(time, this);
  }
  blocked_until_ = time;
}

void LiveFeed::add_due_readers(Timestamp now, std::vector<Reader*>& out) {
  const Timestamp watermark = clock().watermark(held(now));
  const std::size_t first = out.size();
  for (auto due = due_.begin(); due != due_.end() && due->first <= watermark; ++due)
    out.push_back(due->second);
  // The set breaks ties by address, which differs from run to run.
  std::sort(out.begin() + static_cast<std::ptrdiff_t>(first), out.end(),
            [](const Reader* a, const Reader* b) {
              return std::pair(a->due, a->rank()) < std::pair(b->due, b->rank());
            });
}

void LiveFeed::save(ByteWriter& out) const {
  feed_->clock().save(out);
  decoder_->save(out);
}

void LiveFeed::load(ByteReader& in) {
  clock().load(in);
  decoder_->load(in);
}

}  // namespace weir::dataflow
