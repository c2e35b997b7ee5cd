#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"

// Users' own operators, as plans see them. What to run is no part of this: only a Launcher knows that.
namespace weir::custom {

struct Declaration {
  std::string name;  // In lower case.
  std::vector<std::string> key;
  bool stateless = false;
  bool deterministic = false;
  bool snapshots = false;
  bool merges = false;
  std::uint32_t attempts = 3;  // Of one row, before it is skipped; 0 for no end.
  std::uint32_t max_replicas = 4;
  std::uint64_t backlog_bytes = std::uint64_t{64} << 20;

  bool operator==(const Declaration&) const = default;
};
using Declarations = std::map<std::string, Declaration, std::less<>>;

// A stored plan can only be made again from the declarations that it was made from.
void write_declarations(ByteWriter& out, const Declarations& declarations);
Declarations read_declarations(ByteReader& in);

class Launcher;

// How the operators of a plan reach their programs.
struct Hosting {
  std::shared_ptr<Launcher> launcher;  // May be null for a plan that is given no row.
  // push() returns once the batch's output has been emitted. Otherwise it only queues the rows, and whoever
  // runs the plan calls UserOperator::poll() and apply().
  bool blocks = true;
  // A program that has used up its attempts ends the operator, rather than losing one row.
  bool gives_up = false;
  // Ends a wait. The operator must then be thrown away.
  const std::atomic<bool>* stop = nullptr;
};

}  // namespace weir::custom
