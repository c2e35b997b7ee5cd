#pragma once

#include "operators/aggregate/aggregate.h"

namespace weir::operators {

// For a program that links the server and adds an aggregate. Call it before any thread starts; `function`
// must outlive them all.
void register_aggregate(const AggregateFunction& function);

}  // namespace weir::operators
