#pragma once

#include "connectors/sink_kind.h"

namespace weir::connectors {

// Zero turns a limit off.
struct FileSinkOptions {
  static constexpr std::string_view kName = "file";
  static constexpr SinkPace kPace{.cap_only_when_failing = true, .jobs_per_group = 1, .job_bytes = 1 << 20};

  std::string header;  // Written at the top of each new file, as it is: include the newline.
  std::uint64_t rotate_size = 0;
  Micros rotate_every = 0;       // Periods are aligned to the epoch.
  std::uint64_t keep_files = 0;  // Of the rotated ones.
  Micros keep_for = 0;

  static Result<FileSinkOptions> read(const plan::Sink& sink);
  static FileSinkOptions load(ByteReader& in);
  void save(ByteWriter& out) const;
  std::string frame(std::string_view csv_header, std::string_view row);
  std::size_t parcel_bytes() const;
  static std::string stored_target(std::string_view path);
  // A file has one writer at a time.
  static std::string group_of(std::string_view, std::string_view path) { return std::string(path); }
  static std::unique_ptr<SinkWorker> make_worker(broker::LocalBroker& broker, SinkQueue& queue);
};

}  // namespace weir::connectors
