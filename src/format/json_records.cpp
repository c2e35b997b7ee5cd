#include "format/json_records.h"

#include <algorithm>

#include "format/record_syntax.h"

namespace weir::format {
namespace {
constexpr std::size_t kMostShapes = 6;
// Learning costs several parses, so input that never settles must not cause it often.
constexpr std::uint32_t kMissesPerLesson = 32;
}  // namespace

const char* JsonRecords::read_less_recent(const char* at, const Rows& rows, std::size_t row) {
  for (std::size_t i = 1; i < shapes_.size(); ++i) {
    if (const char* end = shapes_[i].read(at, rows, row)) {
      std::swap(shapes_[i], shapes_[i - 1]);
      return end;
    }
  }
  return nullptr;
}

bool JsonRecords::add(std::uint32_t record, std::string_view text, Rows& rows) {
  if (!shapes_.empty() && text.starts_with('{') && !rows.wants_names()) {
    const std::string_view padded = copy_padded(text, rows.arena());
    const char* end = read_known(padded.data(), rows, rows.open());
    if (end != nullptr && std::string_view(end, padded.end()).find_first_not_of(" \t\r\n") == text.npos) {
      rows.commit(record);
      return true;
    }
  }
  return add_unknown(record, text, rows);
}

bool JsonRecords::add_unknown(std::uint32_t record, std::string_view text, Rows& rows) {
  const std::optional<Value> value = parse_json(text, rows.arena());
  if (!value) return false;
  // A shape is of use only for records that need no rewriting, as one spread over lines does.
  const bool unchanged = is_object(*value) && value->as_text().data() == text.data();
  if (unchanged && (!rows.wants_names() || shapes_.empty())) learn(value->as_text(), rows);
  rows.add(record, *value);
  return true;
}

void JsonRecords::learn(std::string_view object, const Rows& rows) {
  if (++misses_ > kMostShapes && misses_ % kMissesPerLesson != 0) return;
  std::optional<JsonShape> shape = JsonShape::learn(object, rows.fields(), rows.arena());
  if (!shape) return;
  if (shapes_.size() == kMostShapes) shapes_.pop_back();
  shapes_.insert(shapes_.begin(), std::move(*shape));
}

}  // namespace weir::format
