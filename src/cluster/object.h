#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "cluster/definition.h"

// What is in an instance's log, and what its writer and readers signal to each other.
namespace weir::cluster {

// All that came of the messages which arrived before `frontier` has been written, and no later row is before
// `watermark`.
struct Progress {
  Timestamp frontier = kLongAgo;
  Timestamp watermark = kLongAgo;

  bool operator==(const Progress&) const = default;
  static auto fields(auto& self) { return std::tie(self.frontier, self.watermark); }
};

struct Chunk {
  enum class Kind : std::uint8_t { Messages, Rows, Summaries };
  Kind kind = Kind::Messages;
  Timestamp arrival = 0;  // Of the last message that led to it.
  std::uint8_t hops = 0;  // The rules that it has been through.
  std::uint32_t count = 0;
  std::string bytes;

  static auto fields(auto& self) {
    return std::tie(self.kind, self.arrival, self.hops, self.count, self.bytes);
  }
};

// One ownership of a log. It shows a reader when NATS has lost records, whose sequences are then used again.
struct Epoch {
  Timestamp began = 0;      // Later than the owner's before it.
  Timestamp log_began = 0;  // The first owner's.
  std::uint64_t after = 0;  // The last object that it found there.

  // Of the objects up to `sequence`, as a reader knew them in the epoch `known`: the last that is still
  // there.
  std::uint64_t surviving(std::uint64_t sequence, Timestamp known) const {
    if (known == 0 || known >= began) return sequence;
    return known < log_began ? 0 : std::min(sequence, after);
  }
  static auto fields(auto& self) { return std::tie(self.began, self.log_began, self.after); }
};

// One atomic step of an instance. It is named data/0/SEQUENCE. What does not fit in that record goes before
// it, as data/1/SEQUENCE and so on, and a snapshot as state/SEQUENCE/PART.
struct Object {
  std::uint64_t sequence = 0;
  std::uint64_t first = 0;     // Of its records.
  std::uint64_t previous = 0;  // The object before it.
  std::uint64_t snapshot = 0;  // The first record of the latest object that has one.
  std::string owner;           // The node, and a number that is new with each takeover.
  Progress progress;
  std::string cursors;            // How far its inputs have been read.
  std::string steps;              // What changed the state since the object before.
  std::vector<Layout> successor;  // One, if this seals the log.
  std::vector<Chunk> chunks;
  Added<Epoch> epoch;

  std::size_t bytes() const;
  static auto fields(auto& self) {
    return std::tie(self.sequence, self.first, self.previous, self.snapshot, self.owner, self.progress,
                    self.cursors, self.steps, self.successor, self.chunks, self.epoch);
  }
};
using ObjectPtr = std::shared_ptr<const Object>;

inline constexpr std::string_view kObjects = "data.0.*";

// Numbers the object so that its records follow `last`.
std::vector<mesh::Record> to_records(Object& object, std::uint64_t last, const std::string* state);
Result<ObjectPtr> read_object(mesh::Log& log, const mesh::Record& record);
Result<std::string> read_state(mesh::Log& log, const Object& object);
// The first object at or after `sequence`, which must be there.
Result<ObjectPtr> object_from(mesh::Log& log, std::uint64_t sequence);
// Null if there is none.
Result<ObjectPtr> last_object(mesh::Log& log);

// From the writer: the latest object, and what it promises beyond that.
struct Manifest {
  std::uint8_t version = kFormatVersion;
  std::uint64_t last = 0;
  Progress progress;
  std::string node;
  Added<Epoch> epoch;

  static auto fields(auto& self) {
    return std::tie(self.version, self.last, self.progress, self.node, self.epoch);
  }
};

// From a reader.
struct Report {
  std::uint8_t version = kFormatVersion;
  std::string reader;
  std::uint64_t done_with = 0;  // It will not ask for this object again, or any before.
  Timestamp wanted = kNever;    // It has work to do once the frontier is here.
  bool asks = false;            // For a manifest now.
  Added<Epoch> epoch;           // That of `done_with`; only when it began.

  static auto fields(auto& self) {
    return std::tie(self.version, self.reader, self.done_with, self.wanted, self.asks, self.epoch);
  }
};

std::string manifest_subject(const mesh::LogAddress& log);
std::string report_subject(const mesh::LogAddress& log);

// The objects that this node has lately written or fetched, so that its other readers need not fetch them.
class ObjectCache {
 public:
  void add(const std::string& log, ObjectPtr object);
  // The object that follows that one; null if it is not here.
  ObjectPtr after(const std::string& log, std::uint64_t sequence) const;

 private:
  using Key = std::pair<std::string, std::uint64_t>;
  mutable std::mutex mutex_;
  std::map<Key, ObjectPtr> objects_;
  std::deque<std::pair<Instant, Key>> oldest_first_;
  std::size_t bytes_ = 0;
};

}  // namespace weir::cluster
