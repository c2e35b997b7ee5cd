#pragma once

#include "mesh/network.h"

namespace weir::cluster {

// An object for people: a line of JSON about it, and then one for each of its messages or rows. Nothing if
// the record is not a whole object.
std::optional<std::string> object_as_text(const mesh::LogAddress& log, const mesh::Record& record);

}  // namespace weir::cluster
