#include "format/rows.h"

#include <algorithm>

#include "data/json_cursor.h"
#include "format/indexed_container.h"

namespace weir::format {
namespace {

constexpr std::size_t kMostNames = 256;

template <typename T>
void move_to_room_for(std::size_t capacity, T*& items, std::size_t count, Arena& arena) {
  T* room = arena.allocate<T>(capacity);
  std::uninitialized_copy_n(items, count, room);
  items = room;
}

Value object_of(std::span<const JsonMember> members, Arena& arena) {
  thread_local std::string text;
  text.clear();
  append_json_object(text, members);
  return Value::json(arena.copy(text));
}

bool names_member(const Field& field) {
  return field.kind == Field::Kind::Named && !field.path.empty() && !field.path[0].index;
}

Value read_field(const Field& field, std::span<const JsonMember> members, Value payload, Arena& arena) {
  if (field.kind == Field::Kind::All) return object_of(members, arena);
  if (!names_member(field)) return follow(payload, field.path, 0, arena);
  const auto found = find_named(members, field.path[0], [](const JsonMember& member) { return member.name; });
  return found ? follow(members[*found].value, field.path, 1, arena) : Value::missing();
}

}  // namespace

Value follow(Value value, const Path& path, std::size_t taken, Arena& arena) {
  for (; taken < path.size(); ++taken) value = json_step(value, path[taken], arena);
  return value;
}

Rows::Rows(const std::vector<Field>& fields, std::size_t expected, Arena& arena, Decoded& out)
    : fields_(fields), arena_(arena), out_(out), capacity_(std::max<std::size_t>(expected, 1)) {
  out.rows = 0;
  out.lines = 0;
  out.unparsable.clear();
  out.names.clear();
  out.columns.resize(fields.size());
  for (Value*& column : out.columns) column = arena.allocate<Value>(capacity_);
  out.records = arena.allocate<std::uint32_t>(capacity_);
}

void Rows::grow() {
  capacity_ *= 2;
  for (Value*& column : out_.columns) move_to_room_for(capacity_, column, out_.rows, arena_);
  move_to_room_for(capacity_, out_.records, out_.rows, arena_);
}

void Rows::reject(std::uint32_t record, std::string_view reason, std::string_view text) {
  out_.unparsable.push_back({record, std::string(reason), text});
}

void Rows::add(std::uint32_t record, Value value) {
  if (!is_object(value)) {
    const JsonMember only{"value", value};
    return add(record, {&only, 1}, value);
  }
  if (wants_names()) note_name("", value);
  const std::size_t row = open();
  std::optional<IndexedContainer> index;
  if (fields_.size() > kMostNamesSearched) index = IndexedContainer::of(value, arena_);
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    const Path& path = fields_[i].path;
    out_.columns[i][row] =
        index && !path.empty() ? index->follow(path, 0, arena_) : follow(value, path, 0, arena_);
  }
  commit(record);
}

void Rows::add(std::uint32_t record, std::span<const JsonMember> members, Value payload) {
  if (wants_names()) {
    for (const JsonMember& member : members) note_name(std::string(member.name), member.value);
  }
  const std::size_t row = open();
  std::optional<IndexedContainer> index;
  if (std::min(fields_.size(), members.size()) > kMostNamesSearched)
    index.emplace(std::vector(members.begin(), members.end()), false);
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    const Field& field = fields_[i];
    out_.columns[i][row] = index && names_member(field) ? index->follow(field.path, 0, arena_)
                                                        : read_field(field, members, payload, arena_);
  }
  commit(record);
}

void Rows::add_empty(std::uint32_t record) { add(record, {}, Value()); }

void Rows::note_name(const std::string& name, Value value) {
  std::vector<std::string>& names = out_.names;
  if (names.size() >= kMostNames) return;
  if (!name.empty() && std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  if (!is_object(value)) return;
  for (JsonCursor cursor(value.as_text()); names.size() < kMostNames && cursor.next();) {
    note_name((name + (name.empty() ? "" : ".")).append(cursor.name(arena_)), cursor.value(arena_));
  }
}

}  // namespace weir::format
