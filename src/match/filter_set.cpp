#include "match/filter_set.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <algorithm>

#include "base/text.h"
#include "data/encoding.h"
#include "match/heap_bytes.h"
#include "match/version.h"

namespace weir::match {
namespace {

constexpr ColumnId kTopicColumn = 0;
constexpr std::size_t kMaxRememberedFields = 1 << 18, kFieldsWorthOfReader = 16;
// A filter may make values a few times the size of the message, but cannot blow a small one up.
constexpr std::size_t kValueBytesForAnyMessage = 4096, kValueBytesPerMessageByte = 4;

using ColumnList = absl::InlinedVector<std::uint16_t, 8>;

struct HashAttribute {
  std::size_t operator()(const Attribute& attribute) const {
    std::size_t hash = 0;
    for (const PathStep& step : attribute.path) hash = absl::HashOf(hash, step.name, step.index.value_or(0));
    return hash;
  }
};

// A set keeps two copies.
std::size_t bytes_in_set(const Attribute& attribute) {
  std::size_t bytes = kAllocationBytes;
  for (const PathStep& step : attribute.path) bytes += sizeof step + step.name.size();
  return 2 * bytes;
}

// Text that is not JSON has no fields, but is its own `value`.
Value attribute_of_broken_json(const Attribute& attribute, std::string_view payload) {
  const bool is_value = attribute.path.size() == 1 && to_lower(attribute.path[0].name) == "value";
  return attribute.kind == Attribute::Kind::Payload || is_value ? text_or_bytes(payload) : Value::missing();
}

}  // namespace

// The attributes in use, each with a column.
struct FilterSet::Columns {
  struct Column {
    Attribute attribute;
    std::size_t uses = 0;
  };

  std::uint16_t acquire(const Attribute& attribute) {
    if (attribute.kind == Attribute::Kind::Topic) return kTopicColumn;
    const auto [found, is_new] = by_attribute.try_emplace(attribute);
    if (is_new) {
      const auto unused = std::ranges::find(all.begin() + 1, all.end(), std::size_t{0}, &Column::uses);
      found->second = static_cast<std::uint16_t>(unused - all.begin());
      (unused == all.end() ? all.emplace_back() : *unused).attribute = attribute;
      path_bytes += bytes_in_set(attribute);
      version = new_version();
    }
    ++all[found->second].uses;
    return found->second;
  }

  void release(const ColumnList& columns) {
    for (const std::uint16_t column : columns) {
      if (column == kTopicColumn || --all[column].uses > 0) continue;
      path_bytes -= bytes_in_set(all[column].attribute);
      by_attribute.erase(std::exchange(all[column].attribute, {}));
      version = new_version();
    }
  }

  std::vector<Column> all{1};
  absl::flat_hash_map<Attribute, std::uint16_t, HashAttribute> by_attribute;
  absl::flat_hash_map<EntryId, ColumnList> by_filter;
  std::size_t path_bytes = 0;
  std::uint64_t version = new_version();
};

FilterSet::FilterSet() : columns_(std::make_unique<Columns>()) {}
FilterSet::FilterSet(FilterSet&&) noexcept = default;
FilterSet& FilterSet::operator=(FilterSet&&) noexcept = default;
FilterSet::~FilterSet() = default;

Result<> FilterSet::add(EntryId id, const ContentFilter& filter) {
  ColumnList used;
  for (const Attribute& attribute : filter.attributes) used.push_back(columns_->acquire(attribute));
  Result<expr::ExprPtr> condition = expr::rewrite(filter.condition, [&](const expr::Expr& part) {
    return part.kind == expr::Expr::Kind::Column ? expr::column(used[part.column]) : nullptr;
  });
  if (columns_->by_attribute.size() > kMaxFieldsInSet)
    condition = fail("the filters on these topics would read more than {} different fields", kMaxFieldsInSet);
  if (condition) {
    index_.add(id, *condition);
    used.swap(columns_->by_filter[id]);
  }
  columns_->release(used);
  return condition.map([](const expr::ExprPtr&) {});
}

bool FilterSet::remove(EntryId id) {
  if (const auto used = columns_->by_filter.extract(id)) columns_->release(used.mapped());
  return index_.remove(id);
}

std::size_t FilterSet::bytes() const {
  return sizeof(Columns) + heap_bytes(columns_->all) + heap_bytes(columns_->by_attribute) +
         heap_bytes(columns_->by_filter) + columns_->path_bytes + index_.bytes();
}

DecodedMessage::Reader& FilterSet::reader_in(DecodedMessage& decoded) const {
  if (const auto found = decoded.readers_.find(columns_->version); found != decoded.readers_.end())
    return found->second;
  // Readers for sets that have since changed are never asked for again, so now and then all are dropped.
  if (decoded.remembered_fields_ > kMaxRememberedFields) {
    decoded.readers_.clear();
    decoded.remembered_fields_ = 0;
  }
  static const std::shared_ptr<const format::Settings> json = format::parse_settings({}, "").value();
  DecodedMessage::Reader& reader = decoded.readers_[columns_->version];
  std::vector<format::Field> fields;
  for (const auto& [attribute, column] : columns_->by_attribute) {
    const bool whole = attribute.kind == Attribute::Kind::Payload;
    fields.push_back({whole ? format::Field::Kind::Payload : format::Field::Kind::Named, attribute.path});
    reader.columns.push_back(column);
  }
  decoded.remembered_fields_ += fields.size() + kFieldsWorthOfReader;
  reader.decoder = format::make_message_decoder(json, std::move(fields));
  return reader;
}

void FilterSet::prepare(format::Payload message, DecodedMessage& decoded) const {
  decoded.arena_.reset();
  decoded.event_.resize(columns_->all.size());
  decoded.event_[kTopicColumn] = Value::text(message.topic);
  if (!columns_->by_attribute.empty()) {
    const DecodedMessage::Reader& reader = reader_in(decoded);
    reader.decoder->decode({&message, 1}, decoded.arena_, decoded.decoded_);
    for (std::size_t field = 0; field < reader.columns.size(); ++field) {
      const ColumnId column = reader.columns[field];
      decoded.event_[column] = decoded.decoded_.rows == 1
                                   ? decoded.decoded_.columns[field][0]
                                   : attribute_of_broken_json(columns_->all[column].attribute, message.bytes);
    }
  }
  decoded.probe_.max_value_bytes = std::min(
      expr::kMaxValueBytes, kValueBytesForAnyMessage + kValueBytesPerMessageByte * message.bytes.size());
  index_.prepare(decoded.event_, decoded.probe_);
}

void FilterSet::match(format::Payload message, DecodedMessage& decoded, Scratch& scratch,
                      std::vector<EntryId>& ids) const {
  ids.clear();
  prepare(message, decoded);
  index_.run(decoded.probe(), decoded.probe().whole(), scratch, ids);
  index_.finish(ids);
}

}  // namespace weir::match
