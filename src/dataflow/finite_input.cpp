#include "dataflow/finite_input.h"

#include <filesystem>
#include <map>

#include "dataflow/chunk_pipeline.h"
#include "format/file_reader.h"

namespace weir::dataflow {
namespace {

using SourceKind = plan::Source::Kind;
// Beyond this, the one ordered stage is the limit and more threads only take memory.
constexpr std::size_t kMaxThreads = 8;

Result<std::unique_ptr<format::FileReader>> open_file(Reader& reader, const FileCheck& check) {
  for (const std::string& path :
       check ? WEIR_TRY(format::files_matching(reader.source().target)) : std::vector<std::string>{}) {
    if (const Result<void> allowed = check(path); !allowed)
      return fail_at(reader.source().span, allowed.error().message, allowed.error().hint);
  }
  reader.detach();
  reader.attach(std::make_shared<Feed>(reader.source()));
  reader.watermark = kLongAgo;
  return format::FileReader::open(reader.source().target, reader.source().settings, reader.feed().fields());
}

bool starts_with_pipe(const std::string& pattern) {
  const Result<std::vector<std::string>> paths = format::files_matching(pattern);
  std::error_code missing;
  return paths && std::filesystem::is_fifo(paths->front(), missing);
}

class FileInput {
 public:
  FileInput(Reader& reader, std::unique_ptr<format::FileReader> file, const ReadOptions& options,
            operators::Turn& turn)
      : reader_(reader), file_(std::move(file)), options_(options), turn_(turn) {}

  // Reads on while `proceed` says so. False once there is no point in reading anything more.
  Result<bool> read_while(std::size_t threads, const std::function<bool()>& proceed) {
    // A pipe has no size. A read that blocks must not hold up rows that have come.
    if (file_->bytes_total() == 0) threads = 1;
    while (slots_.size() < slots_for(threads)) slots_.emplace_back().chunk = file_->make_chunk();
    WEIR_TRY(run_stages({[this](std::size_t slot) { return read(slots_[slot]); },
                         [this](std::size_t slot) { prepare(slots_[slot]); },
                         [&](std::size_t slot) {
                           return consume(slots_[slot]).map([&](bool more) { return more && proceed(); });
                         }},
                        threads));
    if (wanted_ && ended_) {
      reader_.finish({std::max(reader_.feed().clock().last_time_seen(options_.now), options_.until),
                      reader_.source().finished},
                     turn_);
    }
    return wanted_;
  }
  bool ended() const { return ended_; }
  // Where it stands among the flow's other files.
  Timestamp progress() const { return reader_.source().finished ? kLongAgo - 1 : reader_.watermark; }

 private:
  struct Slot {
    std::unique_ptr<format::Chunk> chunk;
    Arena arena;
    format::Decoded decoded{.want_names = true};
    Origin origin;
    FeedRows rows;
    Reader::Selection selection;
    std::uint64_t bytes_read = 0;
  };
  bool is_standard_input() const { return reader_.source().target == "-"; }

  Result<bool> read(Slot& slot) {
    ended_ = !WEIR_TRY(file_->read(*slot.chunk));

    slot.bytes_read = file_->bytes_read();
    slot.origin = {.path = slot.chunk->path, .arrival = is_standard_input() ? wall_now() : options_.now};
    return !ended_;
  }

  void prepare(Slot& slot) const {
    slot.arena.reset();
    slot.chunk->decode(slot.arena, slot.decoded);
    slot.rows = reader_.feed().shape(slot.decoded, slot.origin, slot.arena);
    slot.selection = reader_.select(slot.rows, slot.arena);
  }

  Result<bool> consume(Slot& slot) {
    if (slot.chunk->first_line > 0) line_ = slot.chunk->first_line;
    slot.origin.first_line = std::exchange(line_, line_ + slot.decoded.lines);
    Feed& feed = reader_.feed();
    feed.judge(slot.rows, slot.origin, slot.arena);
    reader_.reject_unparsable(slot.rows, slot.origin);
    reader_.deliver(slot.rows, slot.selection, slot.origin, feed.clock().watermark(options_.now), turn_);
    slot.decoded.want_names = feed.wants_names();
    turn_.arena.reset();

    const Flow& flow = reader_.flow();
    if (const std::string loss = reader_.source().finished ? flow.loss() : ""; !loss.empty())
      return fail("{}", loss);
    wanted_ =
        !flow.reached_limit() &&
        (!options_.after_chunk || WEIR_TRY(options_.after_chunk(slot.bytes_read, file_->bytes_total())));
    return wanted_;
  }

  Reader& reader_;
  std::unique_ptr<format::FileReader> file_;
  const ReadOptions& options_;
  operators::Turn& turn_;
  std::vector<Slot> slots_;
  std::uint64_t line_ = 1;
  bool ended_ = false;
  bool wanted_ = true;
};

void read_from_memory(Reader& reader, const ReadOptions& options, operators::Turn& turn) {
  const plan::Source& source = reader.source();
  std::vector<const operators::StoredRow*> stored(source.table ? 0 : 1);
  std::uint64_t seen = 0;
  if (source.table) {
    source.table->for_each_change(seen, [&](operators::Slot slot) {
      if (source.table->holds(slot)) stored.push_back(&source.table->row(slot));
    });
  }
  reader.detach();
  reader.attach(std::make_shared<Feed>(source));
  for (std::size_t first = 0; first < stored.size(); first += operators::kBatchRows) {
    const std::size_t count = std::min(operators::kBatchRows, stored.size() - first);
    const FeedRows rows{
        operators::empty_batch(count, static_cast<std::uint32_t>(source.columns.size()), turn.arena)};
    for (const ColumnId id : reader.feed_columns()) {
      const plan::SourceColumn& column = reader.feed().column(id).spec;
      Value* values = turn.arena.filled(count, Value::time(options.now));
      for (std::size_t i = 0; i < count && column.kind == plan::SourceColumn::Kind::TableValue; ++i)
        values[i] = (*stored[first + i])[column.index];
      rows.batch.columns[id] = values;
    }
    reader.deliver(rows, reader.select(rows, turn.arena), {}, kLongAgo, turn);
    turn.arena.reset();
  }
  reader.finish({options.now, true}, turn);
}

// The file that is furthest behind is read next, so that little waits where they meet.
Result<bool> read_together(std::list<FileInput>& inputs, std::size_t threads) {
  while (!inputs.empty()) {
    inputs.sort([](const FileInput& a, const FileInput& b) { return a.progress() < b.progress(); });
    FileInput& input = inputs.front();
    const Timestamp next = inputs.size() == 1 ? kNever : std::next(inputs.begin())->progress();
    const bool to_the_end = next == kNever || input.progress() < kLongAgo;
    if (!WEIR_TRY(input.read_while(to_the_end ? threads : 1,
                                   [&] { return to_the_end || input.progress() <= next; })))
      return false;
    if (input.ended()) inputs.pop_front();
  }
  return true;
}

}  // namespace

Result<void> read_finite_sources(Flow& flow, const ReadOptions& options, operators::Turn& turn) {
  std::map<int, std::vector<Reader*>, std::greater<>> rounds;
  for (Reader& reader : flow.readers()) {
    if (reader.source().kind != SourceKind::Topic) rounds[reader.source().read_before].push_back(&reader);
  }
  for (const auto& [round, readers] : rounds) {
    std::list<FileInput> inputs;
    for (Reader* reader : readers) {
      if (reader->source().kind == SourceKind::File) {
        inputs.emplace_back(*reader, WEIR_TRY(open_file(*reader, options.check_file)), options, turn);
      } else {
        read_from_memory(*reader, options, turn);
      }
    }
    if (!WEIR_TRY(read_together(inputs, std::min(options.threads, kMaxThreads)))) break;
  }
  return {};
}

Result<void> check_files(Flow& flow, const FileCheck& check) {
  for (Reader& reader : flow.readers()) {
    if (reader.source().kind != SourceKind::File) continue;
    // Closing a named pipe would lose what its writer has sent. A server's check refuses pipes.
    if (check || !starts_with_pipe(reader.source().target)) WEIR_TRY(open_file(reader, check));
  }
  return {};
}

}  // namespace weir::dataflow
