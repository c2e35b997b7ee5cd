#pragma once

#include "broker/local.h"
#include "dataflow/engine.h"

namespace weir::server {

// The message as rules take it, with what another Weir's bridge has said of it.
dataflow::Input to_input(const broker::Message& message, Timestamp arrival);

// Adds the delivery to those that the commit is done with.
void acknowledge(broker::Commit& commit, const broker::Delivery& delivery);

}  // namespace weir::server
