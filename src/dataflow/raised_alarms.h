#pragma once

#include "dataflow/flow.h"

namespace weir::dataflow {

struct RaisedAlarms {
  static constexpr std::size_t kMostListed = 100;
  std::uint64_t count = 0;
  std::vector<std::string> listed;  // Each a JSON object.
};

RaisedAlarms raised_alarms(const Flow& flow);

}  // namespace weir::dataflow
