#include "format/binary_records.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/encoding.h"
#include "format/record_syntax.h"

namespace weir::format {
namespace {

class FixedRecordDecoder final : public RecordDecoder {
 public:
  FixedRecordDecoder(const BinaryLayout& layout, const std::vector<Field>& fields)
      : records_(layout, fields), size_(layout.size) {}

  std::uint32_t decode(std::string_view text, Rows& rows) override {
    std::uint32_t number = 0;
    for (std::size_t start = 0; start < text.size(); start += size_)
      records_.add(number++, text.substr(start, size_), rows);
    return number;
  }

 private:
  BinaryRecords records_;
  std::size_t size_;
};

// A file of records with nothing between them.
class FixedRecordSyntax final : public RecordSyntax {
 public:
  FixedRecordSyntax(BinaryLayout layout, Fields fields)
      : layout_(std::move(layout)), fields_(std::move(fields)) {}

  std::size_t cut(std::string_view bytes) const override {
    return bytes.size() - bytes.size() % layout_.size;
  }
  bool has_lines() const override { return false; }
  std::unique_ptr<RecordDecoder> make_decoder() const override {
    return std::make_unique<FixedRecordDecoder>(layout_, *fields_);
  }

 private:
  BinaryLayout layout_;
  Fields fields_;
};

}  // namespace

BinaryRecords::BinaryRecords(const BinaryLayout& layout, const std::vector<Field>& fields) : layout_(layout) {
  for (const Field& field : fields) {
    const bool is_plain = field.kind == Field::Kind::Named && field.path.size() == 1;
    columns_.push_back(is_plain ? layout.find(field.path[0]) : nullptr);
  }
  if (std::ranges::count(columns_, nullptr) != 0) columns_.clear();
}

void BinaryRecords::add(std::uint32_t record, std::string_view bytes, Rows& rows) {
  if (bytes.size() < layout_.size) {
    return rows.reject(
        record,
        fmt::format("too short: the layout needs {} bytes, and this has {}", layout_.size, bytes.size()),
        bytes);
  }
  if (columns_.size() == rows.fields().size() && !rows.wants_names()) {
    const std::size_t row = rows.open();
    for (std::size_t i = 0; i < columns_.size(); ++i)
      rows.columns()[i][row] = columns_[i]->value_of(columns_[i]->raw(bytes));
    return rows.commit(record);
  }
  members_.clear();
  for (const BinaryField& field : layout_.fields)
    members_.push_back({field.name, field.value_of(field.raw(bytes))});
  rows.add(record, members_, Value::bytes(bytes));
}

Result<void> check_fields(const BinaryLayout& layout, const std::vector<Field>& fields) {
  for (const Field& field : fields) {
    if (field.kind != Field::Kind::Named || field.optional || field.path.empty()) continue;
    if (layout.find(field.path[0]) != nullptr) continue;
    std::vector<std::string> names;
    for (const BinaryField& known : layout.fields) names.push_back(known.name);
    std::string hint = suggest(field.path[0].name, names);
    if (hint.empty()) hint = "it has " + excerpt(fmt::to_string(fmt::join(names, ", ")), 200);
    return fail_at(field.span, fmt::format("the layout has no field '{}'", excerpt(field.path[0].name)),
                   hint);
  }
  return {};
}

std::unique_ptr<RecordSyntax> make_fixed_record_syntax(const BinaryLayout& layout, Fields fields) {
  return std::make_unique<FixedRecordSyntax>(layout, std::move(fields));
}

}  // namespace weir::format
