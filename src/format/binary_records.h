#pragma once

#include "format/binary_layout.h"
#include "format/rows.h"

namespace weir::format {

// Reads the fields of a layout from records. The layout must outlive it.
class BinaryRecords {
 public:
  BinaryRecords(const BinaryLayout& layout, const std::vector<Field>& fields);

  // Adds a row, or rejects a record that is too short.
  void add(std::uint32_t record, std::string_view bytes, Rows& rows);

 private:
  const BinaryLayout& layout_;
  // What each column reads. Empty if any is something other than one field of the layout.
  std::vector<const BinaryField*> columns_;
  std::vector<JsonMember> members_;
};

// Whether the layout has every column that is read.
Result<void> check_fields(const BinaryLayout& layout, const std::vector<Field>& fields);

}  // namespace weir::format
