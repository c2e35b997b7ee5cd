#pragma once

#include "broker/state.h"
#include "store/store.h"

namespace weir::broker {

// Fills a new State, whose settings, policy and time are set, from the store. Queues stay on disk.
Result<> restore(State& state, store::Store& store);

}  // namespace weir::broker
