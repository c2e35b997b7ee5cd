#pragma once

#include <deque>

#include "custom/supervisor.h"
#include "format/row_writer.h"
#include "operators/core/keyed_operator.h"
#include "operators/core/partial.h"

namespace weir::custom {

struct UserOperatorSpec {
  Declaration declaration;
  std::string args;  // A JSON object.
  Hosting hosting;
  std::optional<Micros> latency;
  operators::Keying keying;
  std::vector<format::OutputColumn> columns;  // Of the rows that the program is given,
  operators::Exprs values;                    // and their values.
  ColumnId row = 0;                           // Each output row, as an object,
  ColumnId moment = 0;                        // and the time of the row that caused it.
};

// All that it takes to bring a new program to where the last one was with a key.
struct KeyMemory {
  std::string state;                  // From its last snapshot; empty for none.
  std::vector<std::string> requests;  // Those answered since.
  std::size_t request_bytes = 0;
  std::uint64_t known_to = 0;  // The generation of programs that has all of it. Not stored.
};

// An operator whose work is done by a user's program. Its state is the rows that wait for an answer and a
// KeyMemory for each key, all of it on this side: saving never waits for the program, and a new program is
// told of each key when it first needs it. Only push() and apply() change that state.
class UserOperator final : public operators::KeyedBy<KeyMemory>, public operators::Mergeable {
 public:
  explicit UserOperator(UserOperatorSpec spec);

  // Where it does not block: keeps the program busy, and gives what a round has brought, in a form that may
  // be stored. That must be applied before the next poll.
  std::optional<std::string> poll(Micros longest_wait = 0);
  // Emits the rows. It needs no program, so a journal of pushes and answers rebuilds the operator exactly,
  // whatever the program does. False if the answers are damaged.
  bool apply(std::string_view answers, operators::Turn& turn);

  const Declaration& declaration() const { return spec_.declaration; }

  struct Statistics {
    std::uint64_t refused = 0;     // By an error in the answer.
    std::uint64_t skipped = 0;     // After too many failures.
    std::uint64_t overflowed = 0;  // The backlog was full.
    std::string last_refusal;
  };
  const Statistics& statistics() const { return statistics_; }
  const Health& health() const { return supervisor_.health(); }
  std::size_t replicas() const { return supervisor_.replicas(); }
  std::size_t backlog_rows() const { return backlog_.size(); }

  void prune(operators::ColumnList& columns, const operators::ColumnNames& names) override;
  std::string describe(const operators::ColumnNames& names) const override;
  std::string limit_message() const override;
  std::size_t held() const override { return table_.size() + backlog_.size(); }
  void finish(const operators::Ending& ending, operators::Turn& turn) override;
  void resume(Timestamp clock) override;
  bool depends_on_timing() const override { return !spec_.hosting.blocks; }

  // With no state and no key, each row is its own key.
  const std::string_view* keys_of(const Batch& batch, operators::Turn& turn) override;
  bool has_timers() const override { return false; }
  bool takes_rows_in_time_order() const override { return !declaration().stateless; }

  std::unique_ptr<operators::Partial> make_partial() const override;
  bool merge(std::string_view summary, operators::Turn& turn) override;

 private:
  class Summariser;
  enum class Fate : std::uint8_t { Answered, Refused, Skipped };
  struct Request {
    std::string key;
    std::string line;
    Timestamp time = 0;
    Timestamp watermark = kLongAgo;  // Passed on after its rows.
    std::size_t bytes() const { return sizeof(Request) + key.size() + line.size(); }
  };
  // The first requests of the backlog, while the programs have them.
  struct Round {
    std::vector<std::size_t> replicas;   // Of each request.
    std::vector<std::string> snapshots;  // The keys whose state is asked for at its end.
    std::uint64_t generation = 0;        // Of the programs; 0 while a journal is run again.
  };

  void process(const Batch& batch, Timestamp watermark, operators::Turn& turn) override;
  const std::string_view* rows_as_json(const Batch& batch, operators::Turn& turn);
  void enqueue(std::string_view key, std::string line, Timestamp time);
  void drain(operators::Turn& turn);
  void remember(Request& request);
  bool emit_rows(std::string_view rows, Timestamp time, operators::Emitter& out);

  std::size_t replica_of(std::string_view key) const;
  void begin_round();
  void introduce(std::string_view key, const KeyMemory& memory, Job& job) const;
  std::string write_answers();

  void reset_key(operators::Slot slot) override;
  void save_key(operators::Slot slot, ByteWriter& out) const override;
  void load_key(operators::Slot slot, ByteReader& in) override;
  void save_shared(ByteWriter& out) const override;
  void load_shared(ByteReader& in) override;

  UserOperatorSpec spec_;
  std::unique_ptr<format::RowWriter> writer_;
  Supervisor supervisor_;
  Statistics statistics_;

  std::deque<Request> backlog_;
  std::size_t backlog_bytes_ = 0;
  Timestamp latest_ = kLongAgo;  // Of the rows so far.
  Round round_;
  std::vector<std::string> evicted_;  // Keys that the programs have yet to forget.
};

}  // namespace weir::custom
