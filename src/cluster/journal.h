#pragma once

#include "cluster/inputs.h"
#include "cluster/task.h"

namespace weir::cluster {

// A task, with what is needed to bring another to the same state: its last snapshot, and the steps since.
// Those name chunks rather than hold them, so an input keeps whatever follows the snapshot.
class Journal {
 public:
  Journal(Context& context, Task& task, GroupRange groups)
      : context_(context), task_(task), groups_(groups) {}

  // Each gives the cursors to go on from. recover() is for the log's own last object.
  Result<Cursors> recover(mesh::Log& log, const Object& last);
  // From the sealed logs of the generation before. Fails while one is still open.
  Result<Cursors> inherit(const InstanceSpec& spec);

  Result<bool> take(const Chunk& chunk, const ChunkAddress& address);
  void advance(Progress input, bool after_silence);

  std::string take_steps() { return encode(std::exchange(steps_, {})); }
  std::string snapshot(const Cursors& cursors);
  const Cursors& snapshot_cursors() const { return snapshot_cursors_; }
  // Whether it is past all that its forerunners had done.
  bool has_caught_up(const Cursors& cursors) const;
  Progress progress() const { return progress_; }

 private:
  struct Step {
    enum class Kind : std::uint8_t { Take, Advance, Resume };
    Kind kind = Kind::Take;
    ChunkAddress address;
    Progress progress;

    static auto fields(auto& self) { return std::tie(self.kind, self.address, self.progress); }
  };
  // Forerunners stop at different places, and their heir starts from the earliest.
  struct Inherited {
    GroupRange groups;
    Cursors cursors;
    Timestamp watermark = kLongAgo;

    static auto fields(auto& self) { return std::tie(self.groups, self.cursors, self.watermark); }
  };
  struct Snapshot {
    std::string task;
    Progress progress;
    std::vector<Inherited> inherited;

    static auto fields(auto& self) { return std::tie(self.task, self.progress, self.inherited); }
  };

  Result<bool> run_take(const Chunk& chunk, const ChunkAddress& address);
  Result<> replay(const Object& object, std::set<std::string>& incomplete);
  // Null if NATS no longer has it.
  Result<ObjectPtr> input_at(const ChunkAddress& address, const Cursors& read_by_then);

  Context& context_;
  Task& task_;
  GroupRange groups_;
  Progress progress_;
  std::vector<Inherited> inherited_;
  std::vector<Step> steps_;
  Cursors snapshot_cursors_;
};

}  // namespace weir::cluster
