#pragma once

#include "dataflow/program.h"

namespace weir::dataflow {

// A program's objects and state at one moment, written a little at a time while messages go on flowing.
// The program must not be edited until it is done.
class Checkpoint {
 public:
  explicit Checkpoint(Program& program);

  // Does about `budget` keys' worth of work, and adds any parts that are ready. True when all are out.
  bool step(std::size_t budget, std::vector<std::string>& parts);

 private:
  struct Saving {
    std::string key;
    Flow* flow = nullptr;
    Flow::State state;
    bool captured = false;
  };
  bool write(Saving& saving, std::size_t& budget);

  std::list<Saving> flows_;
  std::string part_;
};

// From all of a checkpoint's parts, into an empty program.
Result<void> restore(Program& program, std::span<const std::string> parts);

// The stored form of an edit that has been applied, and its application again. Its declarations are stored
// apart.
void write_edit(ByteWriter& out, const Edit& edit);
Result<void> apply_stored_edit(Program& program, ByteReader& in,
                               std::optional<custom::Declarations> user_operators = {});

// The same for the rows that a table has read from files, since those may have changed by the time of a
// recovery. No checkpoint may be under way.
void write_table(ByteWriter& out, const Object& table);
Result<void> apply_stored_table(Program& program, ByteReader& in);

}  // namespace weir::dataflow
