#include "format/row_members.h"

#include <algorithm>
#include <unordered_set>

#include "base/text.h"
#include "data/encoding.h"
#include "data/time_text.h"

namespace weir::format {

RowMembers::RowMembers(std::vector<OutputColumn> columns)
    : columns_(std::move(columns)), spreads_(std::ranges::count(columns_, true, &OutputColumn::spread)) {
  for (std::size_t c = 0; c < columns_.size() && spreads_ > 0; ++c) {
    if (!columns_[c].spread) named_.insert(columns_[c].name);
    for (const std::string& name : columns_[c].except) excluded_.emplace(c, to_lower(name));
  }
}

std::span<const JsonMember> RowMembers::of(Columns values, std::size_t row, Arena& arena) {
  members_.clear();
  for (std::size_t c = 0; c < columns_.size(); ++c) {
    if (columns_[c].spread) {
      spread(c, values[c][row], arena);
    } else {
      members_.push_back({columns_[c].name, values[c][row]});
    }
  }
  return members_;
}

void RowMembers::spread(std::size_t column, Value object, Arena& arena) {
  const auto first = std::ssize(members_);
  std::unordered_set<std::string_view> earlier;
  if (spreads_ > 1) {
    for (const JsonMember& member : members_) earlier.insert(member.name);
  }
  if (is_object(object)) append_members(members_, object, arena);
  const auto left_out = [&](const JsonMember& member) {
    return named_.contains(member.name) || earlier.contains(member.name) ||
           (!excluded_.empty() && excluded_.contains({column, to_lower(member.name)}));
  };
  members_.erase(std::remove_if(members_.begin() + first, members_.end(), left_out), members_.end());
}

void append_bare(std::string& out, Value value) {
  switch (value.type()) {
    case Type::Null: break;
    case Type::Time: append_time(out, value.as_int()); break;
    case Type::Bytes: append_base64(out, value.as_text()); break;
    case Type::Text: out += value.as_text(); break;
    default: append_json(out, value);
  }
}

}  // namespace weir::format
