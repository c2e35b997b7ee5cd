#pragma once

#include "dataflow/flow.h"

namespace weir::cli {

// Tells on stderr what a flow rejected, missed or lost. Returns how many rows it rejected or dropped.
std::uint64_t print_summary(const dataflow::Flow& flow);

}  // namespace weir::cli
