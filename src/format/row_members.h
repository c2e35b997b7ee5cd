#pragma once

#include <set>

#include "data/json.h"
#include "format/row_writer.h"

// What the row writers share.
namespace weir::format {

using Columns = std::span<const Value* const>;

// Lists a row's columns by name, with those that `*` stands for spread out.
class RowMembers {
 public:
  explicit RowMembers(std::vector<OutputColumn> columns);

  const std::vector<OutputColumn>& columns() const { return columns_; }
  bool is_fixed() const { return spreads_ == 0; }
  // Valid until the next call.
  std::span<const JsonMember> of(Columns values, std::size_t row, Arena& arena);

 private:
  void spread(std::size_t column, Value object, Arena& arena);

  std::vector<OutputColumn> columns_;
  std::ptrdiff_t spreads_;
  std::set<std::string, std::less<>> named_;
  std::set<std::pair<std::size_t, std::string>> excluded_;  // By column, in lower case.
  std::vector<JsonMember> members_;
};

// As JSON spells it, but without quotes, and nothing for NULL.
void append_bare(std::string& out, Value value);

std::unique_ptr<RowWriter> make_csv_writer(std::vector<OutputColumn> columns);
std::unique_ptr<RowWriter> make_table_writer(std::vector<OutputColumn> columns);

}  // namespace weir::format
