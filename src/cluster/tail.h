#pragma once

#include "cluster/chunks.h"
#include "cluster/deploy.h"
#include "cluster/status.h"

namespace weir::cluster {

// What follows a rule's last stage: the steps that keep no state, and the sinks.
class Tail {
 public:
  static Result<Tail> open(const Deployment& deployment, dataflow::Outputs& outputs, const Hosting& hosting);

  Result<> take(const Chunk& chunk);
  void add_status(WorkStatus& status) const;

 private:
  std::unique_ptr<LoadedRule> rule_;
  operators::ColumnList columns_;
  operators::Operator* entry_ = nullptr;
  operators::Turn turn_;
};

}  // namespace weir::cluster
