#include "cli/run/replay.h"

namespace weir::cli {

Result<Replay> Replay::open(const std::string& path) {
  Replay replay;
  replay.path_ = path;
  replay.reader_ = WEIR_TRY(format::CaptureReader::open(path));
  WEIR_TRY(replay.read_next());
  return replay;
}

Result<void> Replay::read_next() {
  while ((has_line_ = WEIR_TRY(reader_->read(line_)))) {
    if (!line_.warning.empty() && ++warnings_ <= dataflow::Rejected::kSamples) {
      fmt::print(stderr, "weir: warning: line {} ({}): {}\n", line_.number, path_, line_.warning);
    }
    if (line_.message) break;
    unreadable_.add({.detail = line_.message.error().message, .line = line_.number});
  }
  return {};
}

Result<void> Replay::run(dataflow::Engine& engine,
                         const std::function<Result<bool>(std::uint64_t, std::uint64_t, bool)>& after_batch) {
  constexpr std::size_t kBatchBytes = std::size_t{128} << 10;
  Arena texts;
  std::size_t bytes = 0;
  while (has_line_) {
    const format::Captured& message = *line_.message;
    engine.ingest({.topic = texts.copy(message.topic),
                   .payload = texts.copy(message.payload),
                   .arrival = message.arrival,
                   .stored = message.retain,
                   .link = texts.copy(message.link),
                   .first_arrival = message.first_arrival,
                   .line = line_.number});
    bytes += message.topic.size() + message.payload.size();
    if (const bool waits = !reader_->ready(); waits || bytes >= kBatchBytes) {
      engine.advance(engine.now());
      texts.reset();
      bytes = 0;
      if (!WEIR_TRY(after_batch(reader_->bytes_read(), reader_->bytes_total(), waits))) return {};
    }
    const Result<void> read = read_next();
    if (!read || !has_line_) engine.advance(engine.now());
    WEIR_TRY(read);
  }
  return {};
}

std::uint64_t Replay::print_summary() const {
  if (warnings_ > dataflow::Rejected::kSamples)
    fmt::print(stderr, "weir: warning: {} lines of {} had warnings\n", warnings_, path_);
  if (unreadable_.count == 0) return 0;
  fmt::print(stderr, "weir: {} line{} of {} rejected as unparsable\n", unreadable_.count,
             unreadable_.count == 1 ? "" : "s", path_);
  for (const dataflow::Rejection& each : unreadable_.first)
    fmt::print(stderr, "  line {}: {}\n", each.line, each.detail);
  return unreadable_.count;
}

}  // namespace weir::cli
