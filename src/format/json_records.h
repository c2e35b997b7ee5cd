#pragma once

#include "format/json_shape.h"

namespace weir::format {

// Reads JSON records, quickly when they have one of the last few shapes.
class JsonRecords {
 public:
  // Fills row `row` from padded text if it starts with an object of a known shape, and gives the object's
  // end.
  const char* read_known(const char* at, const Rows& rows, std::size_t row) {
    const char* end = shapes_.empty() ? nullptr : shapes_.front().read(at, rows, row);
    return end != nullptr ? end : read_less_recent(at, rows, row);
  }
  // Adds a row for any JSON text, padded or not; false if it is not JSON.
  bool add(std::uint32_t record, std::string_view text, Rows& rows);
  // The same, for text that read_known has declined.
  bool add_unknown(std::uint32_t record, std::string_view text, Rows& rows);

 private:
  const char* read_less_recent(const char* at, const Rows& rows, std::size_t row);
  void learn(std::string_view object, const Rows& rows);

  std::vector<JsonShape> shapes_;  // The most recently used first.
  std::uint32_t misses_ = 0;
};

}  // namespace weir::format
