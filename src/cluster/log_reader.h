#pragma once

#include "cluster/appetite.h"
#include "cluster/context.h"
#include "cluster/flowgraph.h"
#include "mesh/worker.h"

namespace weir::cluster {

// A place in a log.
struct Cursor {
  std::string log;
  std::uint64_t after = 0;   // The last object that has been read to its end,
  std::uint32_t chunks = 0;  // and how much of the next.
  bool has_fed = false;      // Something in the log has mattered to the reader.
  Timestamp epoch = 0;       // When the latest that it has read from began.
};
void write(ByteWriter& out, const Cursor& cursor);
void read(ByteReader& in, Cursor& cursor);

// Pulls one log's objects, as many as its receive window has room for. For the worker's thread.
class LogReader {
 public:
  LogReader(Context& context, InputRef input, Cursor start, mesh::Worker& worker);

  void read_manifest(Timestamp now);
  // It may wait for NATS. Any one thread may call it while the worker waits.
  void fetch(Timestamp now);
  // Null if nothing has been fetched.
  const Chunk* front() const;
  void pop();

  // Tells the writer, if it is news or a while has passed. Returns when to call it, and fetch(), again.
  Timestamp report(const std::string& reader, const Cursor& done_with, Timestamp wanted, Timestamp now);

  bool is_behind() const { return cursor.after < last_; }
  // Its writer is silent, and all that it wrote has been read.
  bool is_drained() const { return looked_since_silent_ && !is_behind(); }
  // NATS has said so several times running, which a server that is only starting does not.
  bool is_gone() const { return times_missing_ >= 5; }
  std::uint64_t backlog() const { return last_ - std::min(last_, cursor.after); }
  void update(const InputRef& latest);

  InputRef input;
  Cursor cursor;
  Progress progress;              // As of the cursor.
  std::deque<Progress> promised;  // Watermarks that are not yet known to hold for the other logs.
  std::optional<Layout> successor;
  Cursor before_seal;  // Past all of the last object's chunks, but not past the object.
  std::uint64_t bytes_read = 0;
  std::string trouble;

 private:
  bool is_out_of_reach() const;
  void on_manifest(std::string_view bytes);
  bool go_back_if_cut(const Epoch& epoch);
  Result<> look_at_log(Timestamp now);
  Result<> fill_window();
  void add_to_window(ObjectPtr object);
  void finish_objects();
  void note(Progress latest);

  Context& context_;
  mesh::Worker& worker_;
  std::unique_ptr<mesh::Log> log_;
  std::deque<ObjectPtr> window_;
  std::size_t window_bytes_ = 0;
  Appetite appetite_;
  std::uint64_t fetched_ = 0, last_ = 0;
  Timestamp fetched_epoch_;
  std::deque<Manifest> ahead_;  // Promises that come after objects which are still to be read.
  Timestamp looked_, retry_at_ = 0, heard_ = 0, reported_ = kLongAgo, reported_want_ = kNever;
  bool looked_since_silent_ = false, has_heard_ = false;
  int misses_ = 0, times_missing_ = 0;

  std::mutex mutex_;
  std::optional<Manifest> manifest_;
  std::unique_ptr<mesh::Listening> listening_;
};

}  // namespace weir::cluster
