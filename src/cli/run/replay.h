#pragma once

#include <functional>

#include "dataflow/engine.h"
#include "format/capture.h"

namespace weir::cli {

// Feeds a capture to an engine as if its messages were arriving.
class Replay {
 public:
  // Reads as far as the first message, so that the start is known.
  static Result<Replay> open(const std::string& path);

  std::optional<Timestamp> start() const {
    return has_line_ ? std::optional(line_.message->arrival) : std::nullopt;
  }
  // `after_batch` is told how far it has got and whether it will now wait for input, and returns whether to
  // go on.
  Result<void> run(
      dataflow::Engine& engine,
      const std::function<Result<bool>(std::uint64_t done, std::uint64_t total, bool waits)>& after_batch);
  // Tells on stderr of the lines that were not messages, and returns how many.
  std::uint64_t print_summary() const;

 private:
  Result<void> read_next();

  std::string path_;
  std::unique_ptr<format::CaptureReader> reader_;
  format::CaptureReader::Line line_;
  bool has_line_ = false;
  dataflow::Rejected unreadable_;
  std::uint64_t warnings_ = 0;
};

}  // namespace weir::cli
