#pragma once

#include "broker/local.h"
#include "dataflow/checkpoint.h"
#include "server/rules/rule_outputs.h"

namespace weir::server {

// What keeps rules across a crash: a checkpoint, and a journal of everything done to them since. A stretch of
// journal is committed together with the outputs that it caused and the acknowledgements of its messages, so
// recovery runs the journal again and sends nothing.
class RuleStore {
 public:
  RuleStore(dataflow::Program& program, RuleOutputs& outputs) : program_(program), outputs_(outputs) {}

  Result<void> recover(broker::LocalBroker& broker);

  // Each notes what has just been done to the program.
  void note_input(const dataflow::Input& input);
  void note_advance(Timestamp now);
  void note_resume(Timestamp now);
  void note_rewind(Timestamp now);
  void note_table(const dataflow::Object& table);
  void note_edit(const dataflow::Edit& edit);
  void note_answers(const dataflow::ProgramAnswers& answers);
  void note_pause(const std::string& key, bool paused);
  void note_max_wait(Micros max_wait);
  void note_sent();

  // Notes that no durable thing depends on may wait in memory for a while.
  std::size_t unwritten_bytes() const { return journal_.size(); }
  void write_journal(broker::Commit& commit);

  void set_least_journal(std::size_t bytes) { least_journal_bytes_ = bytes; }
  // These come between an advance and the next input.
  bool wants_checkpoint() const;
  bool has_changed() const { return journal_bytes_ + journal_.size() > 0; }
  void begin_checkpoint(broker::Commit& commit);
  bool is_checkpointing() const { return checkpoint_.has_value(); }
  // The journal has grown faster than the checkpoint that is to replace it.
  bool is_checkpoint_overdue() const { return journal_bytes_ > 4 * checkpoint_bytes_; }
  void continue_checkpoint(broker::Commit& commit);
  std::uint64_t checkpoints() const { return checkpoints_; }

 private:
  Result<void> load_checkpoint(broker::LocalBroker& broker);
  Result<void> replay(std::string_view entries);

  dataflow::Program& program_;
  RuleOutputs& outputs_;
  std::string journal_;
  std::uint64_t next_entry_ = 1;
  std::size_t journal_bytes_ = 0;
  std::size_t least_journal_bytes_ = SIZE_MAX;  // Before a checkpoint.
  std::size_t checkpoint_bytes_ = 0;

  std::optional<dataflow::Checkpoint> checkpoint_;
  std::uint64_t generation_ = 0;  // The first journal entry that comes after the checkpoint.
  std::uint64_t parts_ = 0;
  std::uint64_t checkpoints_ = 0;
};

}  // namespace weir::server
