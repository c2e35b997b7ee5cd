#include "format/indexed_container.h"

namespace weir::format {

IndexedContainer::IndexedContainer(std::vector<JsonMember> members, bool is_array)
    : members_(std::move(members)) {
  if (!is_array) names_.emplace(members_, [](const JsonMember& member) { return member.name; });
}

IndexedContainer IndexedContainer::of(Value container, Arena& arena) {
  std::vector<JsonMember> members;
  append_members(members, container, arena);
  return {std::move(members), is_array(container)};
}

std::optional<std::size_t> IndexedContainer::find(const PathStep& step) const {
  if (names_) return names_->find(step);
  if (!step.index) return std::nullopt;
  const std::int64_t position = *step.index < 0 ? *step.index + std::ssize(members_) : *step.index;
  if (position < 0 || position >= std::ssize(members_)) return std::nullopt;
  return position;
}

Value IndexedContainer::follow(const Path& path, std::size_t taken, Arena& arena) {
  const std::optional<std::size_t> found = find(path[taken]);
  if (!found) return Value::missing();
  const Value value = members_[*found].value;
  if (taken + 1 == path.size()) return value;
  if (!value.is(Type::Json)) return Value::missing();
  std::unique_ptr<IndexedContainer>& inner = inner_[*found];
  if (!inner) inner = std::make_unique<IndexedContainer>(of(value, arena));
  return inner->follow(path, taken + 1, arena);
}

}  // namespace weir::format
