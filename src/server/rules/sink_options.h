#pragma once

#include "connectors/sink_options.h"
#include "plan/sink.h"

namespace weir::server {

// The SQL options of a file() or http() sink.
Result<connectors::SinkOptions> read_sink_options(const plan::Sink& sink);

}  // namespace weir::server
