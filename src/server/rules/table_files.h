#pragma once

#include "dataflow/program.h"

namespace weir::server {

// Reads a table's files again once they have changed and then stayed the same for one look.
class TableFiles {
 public:
  static constexpr Micros kPeriod = 500 * kMillisecond;

  // After the program has been edited.
  void update(const dataflow::Program& program);
  bool empty() const { return watched_.empty(); }
  // The keys of the tables to read again.
  std::vector<std::string> poll();

 private:
  struct Watched {
    const dataflow::Flow* flow = nullptr;
    std::string sql;
    std::string loaded, seen;
  };
  std::map<std::string, Watched> watched_;
};

}  // namespace weir::server
