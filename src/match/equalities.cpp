#include "match/equalities.h"

#include <algorithm>

#include "data/convert.h"
#include "match/heap_bytes.h"

namespace weir::match {

inline Equalities::Key::Key(ColumnId attribute, Value value) : attribute(attribute), value(value) {
  if (!value.is(Type::Float)) return;
  const double number = value.as_float();
  if (number >= -0x1p63 && number < 0x1p63 && number == std::trunc(number))
    this->value = Value::integer(static_cast<std::int64_t>(number));
}

inline bool Equalities::Key::operator==(const Key& other) const {
  if (attribute != other.attribute || value.type() != other.value.type()) return false;
  return value.points() ? value.as_text() == other.value.as_text() : value.as_int() == other.value.as_int();
}

inline std::size_t Equalities::Hash::operator()(const Key& key) const {
  if (!key.value.points()) return absl::HashOf(key.attribute, key.value.as_int());
  return absl::HashOf(key.attribute, key.value.as_text());
}

EqualityId Equalities::acquire(ColumnId attribute, Value constant) {
  if (const auto found = by_constant_.find({attribute, constant}); found != by_constant_.end()) {
    ++entries_[found->second].uses;
    return found->second;
  }
  if (free_.empty()) {
    free_.push_back(static_cast<EqualityId>(entries_.size()));
    entries_.emplace_back();
  }
  const EqualityId id = free_.back();
  free_.pop_back();
  entries_[id] = {OwnedValue(constant), attribute, 1};
  by_constant_.emplace(Key(attribute, entries_[id].constant.get()), id);
  enrol(id, 1);
  return id;
}

void Equalities::release(EqualityId id) {
  if (id == 0 || --entries_[id].uses > 0) return;
  enrol(id, -1);
  by_constant_.erase(Key(entries_[id].attribute, entries_[id].constant.get()));
  entries_[id] = {};
  free_.push_back(id);
}

void Equalities::enrol(EqualityId id, int change) {
  const ColumnId attribute = entries_[id].attribute;
  const Value constant = entries_[id].constant.get();
  if (constant.points())
    text_bytes_ += change * static_cast<std::ptrdiff_t>(constant.as_text().size() + 2 * kAllocationBytes);
  auto census = std::ranges::lower_bound(censuses_, attribute, {}, &Census::attribute);
  if (census == censuses_.end() || census->attribute != attribute)
    census = censuses_.insert(census, {attribute});
  (constant.is_number()      ? census->numbers
   : constant.is(Type::Bool) ? census->booleans
                             : census->texts) += change;
  for (const Value kind : {Value::integer(0), Value::boolean(false)}) {
    const Value spelt = constant.is(Type::Text) ? read_like(constant, kind) : Value();
    if (spelt.is_null()) continue;
    census->spellings += change;
    std::vector<EqualityId>& ids = by_spelling_[Key(attribute, spelt)];
    if (change > 0)
      ids.push_back(id);
    else
      ids.erase(std::find(ids.rbegin(), ids.rend(), id).base() - 1);
    if (ids.empty()) by_spelling_.erase(Key(attribute, spelt));
  }
  if (census->numbers + census->booleans + census->texts == 0) censuses_.erase(census);
}

std::size_t Equalities::bytes() const {
  return heap_bytes(entries_) + heap_bytes(free_) + heap_bytes(by_constant_) + heap_bytes(by_spelling_) +
         2 * kAllocationBytes * by_spelling_.size() + heap_bytes(censuses_) + text_bytes_;
}

std::size_t Equalities::rivals(EqualityId id) const {
  const Census& census = *std::ranges::lower_bound(censuses_, entries_[id].attribute, {}, &Census::attribute);
  return census.numbers + census.booleans + census.texts;
}

inline void Equalities::find_for(const Census& census, Value value, std::vector<EqualityId>& out) const {
  const auto find = [&](Value constant) {
    if (const auto found = by_constant_.find({census.attribute, constant}); found != by_constant_.end())
      out.push_back(found->second);
  };
  if (census.numbers > 0) find(to_number(value));
  if (census.booleans > 0) {
    for (const Value truth : {Value::boolean(false), Value::boolean(true)})
      if (compare(value, truth) == 0) find(truth);
  }
  if (census.texts == 0) return;
  if (value.points()) return find(Value::text(value.as_text()));
  if (value.is(Type::Time) || value.is(Type::Interval)) {
    for (EqualityId id = 1; id < entries_.size(); ++id)
      if (entries_[id].attribute == census.attribute && compare(value, entries_[id].constant.get()) == 0)
        out.push_back(id);
  } else if (census.spellings > 0) {
    if (const auto found = by_spelling_.find({census.attribute, value}); found != by_spelling_.end())
      out.insert(out.end(), found->second.begin(), found->second.end());
  }
}

[[gnu::flatten]] void Equalities::find_true(std::span<const Value> event,
                                            std::vector<EqualityId>& out) const {
  out.push_back(0);
  for (const Census& census : censuses_)
    if (!event[census.attribute].is_null()) find_for(census, event[census.attribute], out);
}

}  // namespace weir::match
