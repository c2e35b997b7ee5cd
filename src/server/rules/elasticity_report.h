#pragma once

#include "base/metrics.h"
#include "data/json_object.h"
#include "server/rules/elasticity.h"

namespace weir::server {

// Adds "elastic" to the description of a rule that has a latency and a keyed operator.
void describe_elasticity(JsonObject& json, const Elasticity& elasticity, std::string_view rule);
void write_elasticity_metrics(MetricsWriter& out, const Elasticity& elasticity);

}  // namespace weir::server
