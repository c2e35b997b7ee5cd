#pragma once

#include "broker/state.h"

namespace weir::broker {

Statistics gather_statistics(const State& state);

// Publishes those $SYS/broker topics whose values have changed, and sets the timer for the next time.
void publish_system_topics(State& state);

}  // namespace weir::broker
