#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/binary_layout.h"
#include "format/decoder.h"

namespace weir::format {

enum class Syntax { Json, Csv, Text, Influx, Sparkplug, Binary };

struct Settings {
  Syntax syntax = Syntax::Json;
  std::string extension;  // Of a file, in lower case and without ".gz".
  std::string encoding;   // Empty for UTF-8.
  std::uint64_t skip = 0;

  // CSV's. Zero means that the option was not given.
  char delimiter = 0;
  char decimal = 0;
  bool has_header = true;
  std::string names;  // A header line given as an option.
  std::optional<std::string> null_text;

  std::optional<BinaryLayout> layout;
};

}  // namespace weir::format
