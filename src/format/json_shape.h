#pragma once

#include <optional>
#include <vector>

#include "format/rows.h"

namespace weir::format {

// What records from one program have in common: all their bytes but the values. A record of a known shape is
// read by comparing those bytes and checking each value, with no search for names.
class JsonShape {
 public:
  // From a valid object. Nothing if it is too large to be worth remembering.
  static std::optional<JsonShape> learn(std::string_view object, const std::vector<Field>& fields,
                                        Arena& arena);

  // Reads padded text into an open row, and gives the end of the object. Null unless it is valid JSON of this
  // shape; that does not mean that it is invalid.
  const char* read(const char* at, const Rows& rows, std::size_t row) const;

 private:
  class Learner;

  enum class Then : std::uint8_t { Continue, SkipValue, StoreValue, ShareValue };
  // Up to 16 fixed bytes, and what follows them.
  struct Step {
    std::uint64_t bytes[2] = {};
    std::uint64_t mask[2] = {};
    std::uint8_t size = 0;
    Then then = Then::Continue;
    std::uint8_t depth = 0;  // How many objects enclose the value.
    // StoreValue: `first` is the field. ShareValue: the fields are sharers_[first, last).
    std::uint32_t first = 0, last = 0;
  };

  std::vector<Step> steps_;
  std::vector<std::uint32_t> sharers_;
  std::vector<std::uint32_t> absent_;
  std::vector<std::uint32_t> whole_;  // Fields that are the record itself.
};

}  // namespace weir::format
