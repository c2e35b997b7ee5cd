#pragma once

#include "mesh/network.h"

namespace weir::mesh {

// At most one of `record` and `listing` is there.
struct Found {
  LogAddress log;
  std::optional<Record> record;
  std::string listing;  // A name on each line.
};

// An object's name is "/weir/", its log's tokens and its record's, with '/' between them. The beginning of a
// name lists the logs, or the first records, under it.
Result<Found> find_object(Network& network, std::string_view name);

}  // namespace weir::mesh
