#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"

// What a node needs of NATS. Every function may be called from any thread. Callbacks run on the network's
// threads, one at a time for each Listening, and must be brief unless it says otherwise.
namespace weir::mesh {

// A site is the name of a leaf node, which has a JetStream domain of its own, or empty for the core.
using Site = std::string;

struct Member {
  enum class State : std::uint8_t {
    kUp,
    kDown,         // Silent while its NATS server answers: dead or paused, so it acknowledges nothing.
    kUnreachable,  // Its NATS server is silent too, so it may be serving its clients on its own.
  };
  std::string name;
  Site site;
  State state = State::kUp;
  Timestamp silent_since = kNever;  // By this node's clock.
  std::string nats;                 // Its server's URL, if that can be reached from elsewhere.
  std::string store;                // Changes when it starts on a new data folder.
  Timestamp started = 0;            // By its own clock.
};
std::string_view to_text(Member::State state);

struct Health {
  bool in_touch = false;   // With the rest of the cluster. If not, the members' states are out of date.
  bool caught_up = false;  // It has the cluster's entries, and the cluster has its own.
  std::string nats;        // The server that this node is connected to.
  std::string error;
  std::uint64_t sent_bytes = 0;  // Of payloads.
  std::uint64_t received_bytes = 0;
};

// Only its writer changes an entry, so entries never conflict, and readers merge them.
struct Entry {
  std::string writer;
  std::string key;
  std::string value;
};

// Its end stops the callback, and waits for one that is running.
class Listening {
 public:
  virtual ~Listening() = default;
};

struct LogAddress {
  std::string name;  // Tokens of letters, digits, '-' and '_', joined by '.'.
  Site site;
  auto operator<=>(const LogAddress&) const = default;
};

struct Record {
  std::string name;  // Within the log; tokens as in its name.
  std::string bytes;
  std::uint64_t sequence = 0;  // Set when it is read.
};

// A JetStream stream with one writer at a time. Its functions wait for NATS, for a few seconds at most.
class Log {
 public:
  static constexpr std::size_t kMaxRecordBytes = 900'000;
  enum class Appended : std::uint8_t {
    kDone,
    kFenced,  // Another writer's record has one of those sequences, or the log is gone.
    kFull,
  };
  virtual ~Log() = default;

  // Makes it unless it exists. A new log holds one record, named "seed". A cap of 0 is none.
  virtual Result<> create(std::uint64_t max_bytes) = 0;
  // These two ask the leader. A log that does not exist has 0, and none.
  virtual Result<std::uint64_t> last_sequence() = 0;
  virtual Result<std::optional<Record>> last(std::string_view name_filter) = 0;
  // The first record at or after `sequence` whose name matches the NATS filter. A replica that is behind
  // may answer, so "none" is not final. A log that does not exist has none.
  virtual Result<std::optional<Record>> next(std::uint64_t sequence, std::string_view name_filter) = 0;
  // What next() gives for each of `count` sequences from `from`, in one round trip: distinct records, in
  // order.
  virtual Result<std::vector<Record>> read(std::uint64_t from, std::size_t count,
                                           std::string_view name_filter) = 0;

  // Gives the records the sequences that follow `last`. After an error or kFull some may be stored: call
  // again with the same arguments, and those that are there already, byte for byte, count as done.
  virtual Result<Appended> append(std::uint64_t last, std::span<const Record> records) = 0;
  // For a log with many writers: stores it wherever the log ends. Returns its sequence, or nothing if the log
  // is full. After an error it may have been stored.
  virtual Result<std::optional<std::uint64_t>> add(const Record& record) = 0;
  // It may stop short, so as not to keep its caller waiting. Returns the sequence below which all is gone.
  virtual Result<std::uint64_t> purge_below(std::uint64_t sequence) = 0;
  virtual Result<> erase() = 0;
};

class Network {
 public:
  using Handler = std::function<void(std::string_view bytes)>;
  using Responder = std::function<std::string(std::string_view request)>;
  virtual ~Network() = default;

  virtual const Member& self() const = 0;
  // Every node that has ever joined, this one too, by name. Nobody is called silent for time in which this
  // node was itself paused or cut off.
  virtual std::vector<Member> members() const = 0;
  // Whether this node has lately been able to write to its own site's JetStream.
  virtual bool connected() const = 0;
  virtual Health health() const = 0;
  // Takes a silent node out of the members, until it is started again. Its entries stay.
  virtual Result<> forget(const std::string& node) = 0;

  // Entries take effect here at once, outlast their writer and restarts, and reach every node, after a
  // partition too. An empty value removes one. Keys are tokens, as in a log's name.
  virtual void put(const std::string& key, std::string value) = 0;
  // Waits until this node's earlier puts are durable here and, if it is connected, in NATS.
  virtual Result<> sync() = 0;
  virtual std::vector<Entry> entries(std::string_view key_prefix) const = 0;
  // Called after any change to the members, the entries or connected().
  virtual std::unique_ptr<Listening> watch(std::function<void()> changed) = 0;

  // At most once, and without waiting. Both ends use that site's own server, so nothing crosses the hub.
  virtual void signal(const Site& site, std::string_view subject, std::string_view bytes) = 0;
  virtual std::unique_ptr<Listening> listen(const Site& site, std::string_view subject, Handler handler) = 0;

  // A responder has a thread of its own, and may wait.
  virtual std::unique_ptr<Listening> serve(std::string_view service, Responder responder) = 0;
  virtual Result<std::string> ask(std::string_view node, std::string_view service, std::string_view request,
                                  Micros timeout) = 0;

  // Does no I/O. A core log has up to three replicas; a leaf's is reached at that leaf's own server.
  virtual std::unique_ptr<Log> log(const LogAddress& address) = 0;
  virtual Result<std::vector<std::string>> log_names(const Site& site) = 0;
};

}  // namespace weir::mesh
