#pragma once

#include <span>

#include "base/text.h"
#include "data/json.h"
#include "format/decoder.h"

namespace weir::format {

using Fields = std::shared_ptr<const std::vector<Field>>;

inline constexpr std::string_view kNotUtf8 =
    "not UTF-8 text: name the encoding, as in encoding => 'windows-1252'";

// Fills a Decoded, in the arena.
class Rows {
 public:
  Rows(const std::vector<Field>& fields, std::size_t expected, Arena& arena, Decoded& out);

  Arena& arena() const { return arena_; }
  const std::vector<Field>& fields() const { return fields_; }
  Value* const* columns() const { return out_.columns.data(); }

  // Makes room for a row, and gives its index in columns(). It counts once it is committed.
  std::size_t open() {
    if (out_.rows == capacity_) grow();
    return out_.rows;
  }
  void commit(std::uint32_t record) { out_.records[out_.rows++] = record; }
  void reject(std::uint32_t record, std::string_view reason, std::string_view text);

  // A row whose columns are the members of an object, or else `value`.
  void add(std::uint32_t record, Value value);
  void add(std::uint32_t record, std::span<const JsonMember> members, Value payload);
  void add_empty(std::uint32_t record);

  // While this holds, add() notes the names of fields, and so a decoder should not bypass it.
  bool wants_names() const { return out_.want_names && out_.rows < kRecordsNamed; }

 private:
  static constexpr std::size_t kRecordsNamed = 8;
  void grow();
  void note_name(const std::string& name, Value value);

  const std::vector<Field>& fields_;
  Arena& arena_;
  Decoded& out_;
  std::size_t capacity_;
};

// What is left of `path` after its first `taken` steps led to `value`.
Value follow(Value value, const Path& path, std::size_t taken, Arena& arena);

// The index of the item that a step names: the first with that name, else the first in another letter case.
template <typename Items, typename NameOf>
std::optional<std::size_t> find_named(const Items& items, const PathStep& step, NameOf name_of) {
  if (step.index) return std::nullopt;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (name_of(items[i]) == step.name) return i;
  }
  for (std::size_t i = 0; i < items.size() && !step.exact; ++i) {
    if (equals_ignoring_case(name_of(items[i]), step.name)) return i;
  }
  return std::nullopt;
}

}  // namespace weir::format
