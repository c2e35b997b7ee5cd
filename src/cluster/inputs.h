#pragma once

#include <list>

#include "cluster/log_reader.h"

namespace weir::cluster {

struct Cursors {
  Layout layout;  // Of the stage that is read, if one is.
  std::vector<Cursor> logs;

  // Whether that chunk of that generation's log had been read.
  bool covers(std::uint32_t generation, const std::string& log, std::uint64_t object,
              std::uint32_t chunk) const;
  bool covers(const Cursors& other) const;
  // The latest place that is after none of them.
  static Cursors earliest(std::span<const Cursors> all);

  static auto fields(auto& self) { return std::tie(self.layout, self.logs); }
};

// Where a chunk is.
struct ChunkAddress {
  std::string log, site, origin;
  std::uint32_t generation = 0;
  std::uint64_t object = 0;
  std::uint32_t chunk = 0;

  static auto fields(auto& self) {
    return std::tie(self.log, self.site, self.origin, self.generation, self.object, self.chunk);
  }
};

// All that one consumer reads, as one stream of chunks with one clock. For the worker's thread.
class Inputs {
 public:
  struct Options {
    std::string reader;
    // Chunks from different sources come in the order of their arrival, which waits for each source's
    // frontier.
    bool in_arrival_order = false;
    // Time stands still for a source that has fed it and is out of reach, up to `max_wait`.
    bool waits_for_sources = false;
  };
  Inputs(Context& context, mesh::Worker& worker, Options options, Cursors start);

  void follow(const Upstream& upstream);
  // Returns the time that it spent waiting for NATS.
  Micros fetch(Timestamp now);

  // Calls `take` with the next chunk, if one may be taken; that returns whether the chunk mattered.
  bool take_next(Timestamp now, const std::function<bool(const Chunk&, const ChunkAddress&)>& take);
  Progress progress(Timestamp now);
  // The frontier at which the watermark is likely to have reached that.
  Timestamp frontier_for(Timestamp watermark, bool clocks_run) const;

  // Asks for the frontier to reach `wanted`. Returns when there is next something to do if no manifest comes.
  Timestamp report(Timestamp wanted, Timestamp now);
  Cursors cursors() const;
  // What is before these need not be kept.
  void release(Cursors done) { released_ = std::move(done); }

  const std::list<LogReader>& readers() const { return readers_; }
  bool is_behind() const { return std::ranges::any_of(readers_, &LogReader::is_behind); }
  // It has a chunk, and waits to hear that no other source has an earlier one.
  bool awaits_frontier() const { return awaited_ < kNever; }
  // Why time stands still; empty if it does not.
  std::string held_back_by(Timestamp now) const;

 private:
  void open_generation(Layout layout);
  Cursor start_of(const std::string& log) const;
  bool is_ignored(const LogReader& reader, Timestamp now) const;

  Context& context_;
  mesh::Worker& worker_;
  Options options_;
  Cursors start_, released_;
  std::string stage_;
  Layout layout_, newest_layout_;
  std::list<LogReader> readers_;
  Progress progress_;
  Timestamp awaited_ = kNever;  // By the next chunk.
};

}  // namespace weir::cluster
