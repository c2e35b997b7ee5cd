#pragma once

#include "data/json_object.h"
#include "dataflow/flow.h"

// What a flow's counters say to a person.
namespace weir::dataflow {

struct MissingField {
  std::string name;
  std::uint64_t rows = 0;
  bool never_seen = false;
  std::string nearest;  // Of the names that were seen.
  std::vector<std::string> seen;
};
std::vector<MissingField> missing_fields(const Flow& flow);
// "the field 'tmep' was never seen; did you mean 'temp'?"
std::string describe_never_seen(const MissingField& field);

std::uint64_t unusable_values(const Flow& flow);
// What limits have cost it, and any loop that it is in.
std::vector<std::string> limit_warnings(const Flow& flow);

// Counters, each operator with its rows in and out, watermarks, missing fields, rejected rows, and in
// `why_quiet` the likeliest reasons for a lack of output.
void add_status(JsonObject& json, const Flow& flow, Timestamp now, bool detailed);

std::uint64_t rows_read(const Flow& flow);
std::uint64_t rows_into(const Flow& flow, std::size_t node);

}  // namespace weir::dataflow
