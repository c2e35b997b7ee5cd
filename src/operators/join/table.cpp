#include "operators/join/table.h"

#include <algorithm>

namespace weir::operators {

std::size_t Table::add_value(ExprPtr value) {
  values_.push_back(std::move(value));
  return values_.size() - 1;
}

void Table::prune(ColumnList& columns, const ColumnNames&) {
  columns.clear();
  need_keying(columns);
  need(columns, values_);
  if (topic_) need(columns, *topic_);
}

std::string Table::describe(const ColumnNames& names) const {
  return "table" + describe_keys(names) + ": " + names.sql(values_);
}

void Table::process(const Batch& batch, Timestamp, Turn& turn) {
  if (batch.rows == 0) return;
  const std::string_view* keys = keys_of(batch, turn);
  const Value** columns = evaluate_all(values_, batch, context(turn));
  std::vector<Value> values(values_.size());
  for (std::size_t row = 0; row < batch.rows; ++row) {
    const auto number = static_cast<std::int64_t>(version_);
    const Slot slot =
        acquire(keying_.keys.empty() ? encode_key(Value::integer(number), turn.arena) : keys[row]);
    if (slot == kNoSlot) continue;
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = columns[i][row];
    entries_[slot].row = StoredRow(values);
    if (topic_) set_topic(slot, batch.columns[*topic_][row].as_text());
    mark_changed(slot);
  }
}

void Table::mark_changed(Slot slot) {
  changes_.erase(entries_[slot].version);
  entries_[slot].version = ++version_;
  changes_.emplace_hint(changes_.end(), version_, slot);
}

// No topic is empty, so that stands for none.
void Table::set_topic(Slot slot, std::string_view topic) {
  Topics::value_type*& own = entries_[slot].topic;
  if (own && own->first == topic) return;
  if (own) own->second.erase(slot);
  if (own && own->second.empty()) topics_.erase(topics_.find(own->first));
  own = topic.empty() ? nullptr : &*topics_.try_emplace(std::string(topic)).first;
  if (own) own->second.insert(slot);
}

void Table::erase_rows_from(std::string_view topic) {
  const auto found = topics_.find(topic);
  if (found == topics_.end()) return;
  for (const Slot slot : std::set(found->second)) {
    release(slot);
    mark_changed(slot);
  }
}

void Table::take_rows_of(Table& other) {
  for (Slot slot = 0; slot < entries_.size(); ++slot) {
    if (!holds(slot)) continue;
    release(slot);
    mark_changed(slot);
  }
  for (const auto& [version, theirs] : other.changes_) {
    const Slot slot = acquire(other.key_of(theirs));
    entries_[slot].row = std::move(other.entries_[theirs].row);
    mark_changed(slot);
  }
}

void Table::reset_key(Slot slot) {
  entries_.resize(table_.slot_count());
  entries_[slot].row = {};
  set_topic(slot, {});
}

// The first stored form had nothing here, and no topics.
void Table::save_shared(ByteWriter& out) const {
  if (topic_) out.fixed(true);
}

void Table::load_shared(ByteReader& in) { loads_topics_ = !in.at_end() && in.fixed<bool>(); }

void Table::save_key(Slot slot, ByteWriter& out) const {
  out.varint(entries_[slot].version);
  entries_[slot].row.save(out);
  if (topic_) out.text(entries_[slot].topic ? std::string_view(entries_[slot].topic->first) : "");
}

void Table::load_key(Slot slot, ByteReader& in) {
  entries_[slot] = {.row = {}, .version = in.varint()};
  entries_[slot].row = StoredRow(in, values_.size());
  if (loads_topics_) set_topic(slot, in.text());
  changes_[entries_[slot].version] = slot;
  version_ = std::max(version_, entries_[slot].version);
}

}  // namespace weir::operators
