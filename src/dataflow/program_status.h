#pragma once

#include "base/metrics.h"
#include "data/json_object.h"
#include "dataflow/flow.h"

// What there is to say of the users' operators in a flow.
namespace weir::dataflow {

// Adds `programs`, if it has any.
void add_program_status(JsonObject& json, const Flow& flow);
// Failures and refused rows, in sentences.
std::vector<std::string> program_warnings(const Flow& flow);
bool is_restarting(const Flow& flow);
std::uint64_t rows_refused_by_programs(const Flow& flow);
// Fails if one has given up.
Result<void> check_programs(const Flow& flow);
void write_program_metrics(MetricsWriter& out, std::span<const Flow* const> flows);

}  // namespace weir::dataflow
