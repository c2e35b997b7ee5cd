#pragma once

#include "fabric/encoding/space.h"
#include "match/content_filter.h"

namespace weir::fabric {

// Boxes that hold every point at which the filter can be true. Comparisons of an attribute with a number and
// IN lists narrow them, under any AND, OR and NOT; any other term is taken to be true.
std::vector<Box> boxes_around(const match::ContentFilter& filter, std::span<const Path> attributes);

}  // namespace weir::fabric
