#pragma once

#include "format/decoder.h"

namespace weir::format {

// Sparkplug B: a row for each metric, named and typed by the last birth of its edge node or device.
std::unique_ptr<MessageDecoder> make_sparkplug_decoder(std::vector<Field> fields);

}  // namespace weir::format
