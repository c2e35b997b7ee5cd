#pragma once

#include "base/metrics.h"
#include "broker/statistics.h"

namespace weir::server {

void write_broker_metrics(MetricsWriter& out, const broker::Statistics& now, std::size_t damaged_stores);

}  // namespace weir::server
