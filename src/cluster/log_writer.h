#pragma once

#include "cluster/context.h"
#include "cluster/flowgraph.h"
#include "mesh/worker.h"

namespace weir::cluster {

// The owner's side of a log: fencing, commits, manifests and garbage collection. For the worker's thread.
class LogWriter {
 public:
  LogWriter(Context& context, mesh::LogAddress address, mesh::Worker& worker);

  // Fences any earlier owner, and gives the last object that there was, if any. A sealed log is left alone.
  Result<ObjectPtr> take_over();
  // Waits for NATS for as long as it takes. It fails if this owner is fenced or its worker stopped.
  Result<> commit(Object object, const std::string* state = nullptr);
  // Readers that are waiting for this much are told, or with `tell` all.
  void promise(Progress progress, bool tell);
  // The lowest frontier that a reader is waiting for.
  Timestamp wanted() const;

  // Purges what `readers` are done with, now and then. Returns when it is next worth calling.
  Timestamp collect_garbage(std::span<const Reader> readers, Timestamp now);
  bool is_full() const { return stored_bytes_ >= context_.log_bytes; }

  mesh::Log& log() { return *log_; }
  std::uint64_t stored_bytes() const { return stored_bytes_; }
  std::uint64_t last() const { return last_; }
  // Called each time that NATS has failed to take a commit.
  std::function<void()> on_delay;

 private:
  void on_report(std::string_view bytes);
  void send_manifest();
  std::uint64_t first_needed(std::span<const Reader> readers, Timestamp now);

  Context& context_;
  mesh::LogAddress address_;
  mesh::Worker& worker_;
  std::unique_ptr<mesh::Log> log_;
  std::string owner_;
  std::uint64_t last_ = 0;  // Record.
  std::uint64_t last_object_ = 0, snapshot_ = 0, kept_from_ = 0;
  std::deque<std::pair<std::uint64_t, std::size_t>> stored_;  // Each object's sequence and size.
  std::uint64_t stored_bytes_ = 0;
  std::uint64_t purged_ = 0, to_purge_ = 0, needed_before_ = 0;
  Timestamp next_collection_ = 0;

  mutable std::mutex mutex_;  // For the next three, which reports come to.
  Manifest manifest_;
  std::map<std::string, Report, std::less<>> reports_;
  std::map<std::string, Timestamp> unheard_since_;
  std::unique_ptr<mesh::Listening> listening_;
};

}  // namespace weir::cluster
