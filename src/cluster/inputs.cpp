#include "cluster/inputs.h"

#include <future>

#include "base/log.h"
#include "data/time_text.h"

namespace weir::cluster {
namespace {

using State = mesh::Member::State;
constexpr Micros kShortestWait = kMillisecond;

Cursor cursor_in(const Cursors& cursors, const std::string& log) {
  const auto found = std::ranges::find(cursors.logs, log, &Cursor::log);
  return found == cursors.logs.end() ? Cursor{log} : *found;
}

auto place_of(const Cursor& cursor) { return std::pair(cursor.after, cursor.chunks); }

}  // namespace

bool Cursors::covers(std::uint32_t generation, const std::string& log, std::uint64_t object,
                     std::uint32_t chunk) const {
  if (generation != layout.generation) return generation < layout.generation;
  return std::pair(object, chunk) < place_of(cursor_in(*this, log));
}

bool Cursors::covers(const Cursors& other) const {
  if (other.layout.generation != layout.generation) return other.layout.generation < layout.generation;
  return std::ranges::all_of(
      logs, [&](const Cursor& own) { return place_of(own) >= place_of(cursor_in(other, own.log)); });
}

Cursors Cursors::earliest(std::span<const Cursors> all) {
  Cursors first =
      *std::ranges::min_element(all, {}, [](const Cursors& each) { return each.layout.generation; });
  for (const Cursors& other : all) {
    if (other.layout.generation != first.layout.generation) continue;
    for (Cursor& cursor : first.logs) {
      const Cursor theirs = cursor_in(other, cursor.log);
      const bool has_fed = cursor.has_fed || theirs.has_fed;
      if (place_of(theirs) < place_of(cursor)) cursor = theirs;
      cursor.has_fed = has_fed;
    }
  }
  return first;
}

Inputs::Inputs(Context& context, mesh::Worker& worker, Options options, Cursors start)
    : context_(context), worker_(worker), options_(std::move(options)), start_(std::move(start)) {}

Cursor Inputs::start_of(const std::string& log) const { return cursor_in(start_, log); }

void Inputs::follow(const Upstream& upstream) {
  if (!upstream.stage.empty()) {
    newest_layout_ = upstream.layout;
    if (std::exchange(stage_, upstream.stage).empty())
      open_generation(start_.layout.hosts.empty() ? upstream.layout : start_.layout);
    return;
  }
  const auto name_of = [](const InputRef& input) { return input.log.name; };
  readers_.remove_if([&](const LogReader& reader) {
    return std::ranges::count(upstream.sources, reader.input.log.name, name_of) == 0;
  });
  for (const InputRef& source : upstream.sources) {
    const auto known =
        std::ranges::find(readers_, source.log.name, [](const LogReader& each) { return each.cursor.log; });
    known == readers_.end()
        ? void(readers_.emplace_back(context_, source, start_of(source.log.name), worker_))
        : known->update(source);
  }
}

void Inputs::open_generation(Layout layout) {
  layout_ = std::move(layout);
  readers_.clear();
  for (std::size_t i = 0; i < layout_.hosts.size(); ++i) {
    const mesh::LogAddress log = instance_log(stage_, layout_.generation, i, layout_.hosts[i]);
    readers_.emplace_back(context_, InputRef{log, layout_.hosts[i].node, {}}, start_of(log.name), worker_);
  }
}

Micros Inputs::fetch(Timestamp now) {
  const auto is_sealed = [](const LogReader& reader) { return reader.successor.has_value(); };
  const Instant began = monotonic_now();
  while (true) {
    // Other sites are asked all at once, so that their round trips do not add up.
    std::vector<std::future<void>> distant;
    for (LogReader& reader : readers_) {
      reader.read_manifest(now);
      const bool is_far =
          readers_.size() > 1 && reader.is_behind() && reader.input.log.site != context_.network.self().site;
      is_far ? distant.push_back(std::async(std::launch::async, [&reader, now] { reader.fetch(now); }))
             : reader.fetch(now);
    }
    distant.clear();
    if (layout_.generation < newest_layout_.generation &&
        std::ranges::any_of(readers_, &LogReader::is_gone)) {
      log::error("generation {} of {} was erased while this node was away; it goes on with generation {}",
                 layout_.generation, stage_, newest_layout_.generation);
      open_generation(newest_layout_);
    }
    // A key's rows stay in order, since the next generation is read only when all of this one has been.
    if (readers_.empty() || !std::ranges::all_of(readers_, is_sealed)) return monotonic_now() - began;
    open_generation(readers_.front().successor.value_or(Layout{}));
  }
}

bool Inputs::is_ignored(const LogReader& reader, Timestamp now) const {
  const InputRef& input = reader.input;
  if (input.state == State::kUp) return false;
  if (input.state == State::kDown) return reader.is_drained();
  if (input.log.site.empty() && !reader.is_drained()) return false;
  return !options_.waits_for_sources || !reader.cursor.has_fed ||
         now - input.silent_since >= context_.max_wait;
}

bool Inputs::take_next(Timestamp now, const std::function<bool(const Chunk&, const ChunkAddress&)>& take) {
  awaited_ = kNever;
  LogReader* first = nullptr;
  for (LogReader& reader : readers_) {
    if (reader.front() && (!first || reader.front()->arrival < first->front()->arrival)) first = &reader;
  }
  if (!first) return false;
  const Chunk& chunk = *first->front();
  if (options_.in_arrival_order && stage_.empty()) {
    const auto may_have_earlier = [&](const LogReader& other) {
      return !other.front() && other.progress.frontier < chunk.arrival && !is_ignored(other, now);
    };
    if (std::ranges::any_of(readers_, may_have_earlier)) awaited_ = chunk.arrival;
    if (awaited_ < kNever) return false;
  }
  const InputRef& input = first->input;
  // The object is named by the one before it, as in a cursor.
  first->cursor.has_fed |= take(chunk, {input.log.name, input.log.site, input.origin, layout_.generation,
                                        first->cursor.after, first->cursor.chunks});
  first->pop();
  return true;
}

// Sources share one clock, the highest of theirs, as on one machine; but what one said at some moment holds
// only when the others have given all that they had by then. A stage's instances each speak for their own
// keys.
Progress Inputs::progress(Timestamp now) {
  Timestamp frontier = kNever, lowest_watermark = kNever;
  for (const LogReader& reader : readers_) {
    if (!is_ignored(reader, now) || reader.front()) frontier = std::min(frontier, reader.progress.frontier);
    lowest_watermark = std::min(lowest_watermark, reader.progress.watermark);
  }
  progress_.frontier = std::max(progress_.frontier, frontier == kNever ? now : frontier);
  for (LogReader& reader : readers_) {
    for (; !reader.promised.empty() && reader.promised.front().frontier <= progress_.frontier;
         reader.promised.pop_front()) {
      if (stage_.empty())
        progress_.watermark = std::max(progress_.watermark, reader.promised.front().watermark);
    }
  }
  if (!stage_.empty() && !readers_.empty())
    progress_.watermark = std::max(progress_.watermark, lowest_watermark);
  return progress_;
}

Timestamp Inputs::frontier_for(Timestamp watermark, bool clocks_run) const {
  if (watermark >= kNever - kMaxDuration) return kNever;
  Timestamp best = kNever;
  for (const LogReader& reader : readers_) {
    const auto enough = std::ranges::lower_bound(reader.promised, watermark, {}, &Progress::watermark);
    const Progress& last = reader.progress;
    if (last.watermark >= watermark) {
      if (stage_.empty() && enough != reader.promised.end()) best = std::min(best, enough->frontier);
    } else if (clocks_run && last.watermark > kLongAgo && reader.input.state == State::kUp) {
      best = std::min(best, last.frontier + std::clamp(watermark - last.watermark, kShortestWait, kDay));
    }
  }
  return best;
}

Timestamp Inputs::report(Timestamp wanted, Timestamp now) {
  Timestamp next = kNever;
  bool all_ignored = true;
  for (LogReader& reader : readers_) {
    // One that has passed the earlier of the two may still be holding up the later.
    const auto [earlier, later] = std::minmax(wanted, awaited_);
    next = std::min(next, reader.report(options_.reader, cursor_in(released_, reader.cursor.log),
                                        earlier > reader.progress.frontier ? earlier : later, now));
    all_ignored &= is_ignored(reader, now);
  }
  if (!readers_.empty() &&
      std::ranges::all_of(readers_, [](const LogReader& each) { return each.successor.has_value(); }))
    return now;
  wanted = std::min(wanted, awaited_);
  return all_ignored && wanted > progress_.frontier ? std::min(next, wanted) : next;
}

Cursors Inputs::cursors() const {
  Cursors cursors{layout_, {}};
  cursors.layout.reason.clear();
  for (const LogReader& reader : readers_) {
    Cursor& cursor = cursors.logs.emplace_back(reader.cursor);
    // So that whoever starts from here reads the seal again.
    if (reader.successor) cursor = reader.before_seal;
  }
  return cursors;
}

std::string Inputs::held_back_by(Timestamp now) const {
  for (const LogReader& reader : readers_) {
    const InputRef& input = reader.input;
    if (input.state == State::kUnreachable && !is_ignored(reader, now) && reader.cursor.has_fed) {
      return fmt::format("node {}, which is out of reach and is waited for until {}", input.origin,
                         format_time(input.silent_since + context_.max_wait));
    }
    if (!reader.trouble.empty())
      return fmt::format("{}, which cannot be read: {}", input.log.name, reader.trouble);
  }
  return {};
}

}  // namespace weir::cluster
