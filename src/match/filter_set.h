#pragma once

#include <unordered_map>

#include "format/decoder.h"
#include "match/content_filter.h"
#include "match/predicate_index.h"

namespace weir::match {

inline constexpr std::size_t kMaxFieldsInSet = 4096;

// One message, decoded for one FilterSet. It points into the message. Reuse it, for any set: it remembers how
// to decode for each.
class DecodedMessage {
 public:
  const Probe& probe() const { return probe_; }

 private:
  friend class FilterSet;
  struct Reader {
    std::unique_ptr<format::MessageDecoder> decoder;
    std::vector<ColumnId> columns;  // Of each field.
  };

  std::unordered_map<std::uint64_t, Reader> readers_;
  std::size_t remembered_fields_ = 0;
  Arena arena_;
  format::Decoded decoded_;
  std::vector<Value> event_;
  Probe probe_;
};

// Many content filters in one PredicateIndex. A payload is decoded once, for just the fields that they read.
// Threads are as for PredicateIndex.
class FilterSet {
 public:
  FilterSet();
  FilterSet(FilterSet&&) noexcept;
  FilterSet& operator=(FilterSet&&) noexcept;
  ~FilterSet();

  // Replaces any filter with that id. Fails, changing nothing, if the set would read too many fields.
  Result<> add(EntryId id, const ContentFilter& filter);
  bool remove(EntryId id);
  std::size_t size() const { return index_.size(); }
  std::size_t bytes() const;

  // Sets `ids` to the filters that are true of the message.
  void match(format::Payload message, DecodedMessage& decoded, Scratch& scratch,
             std::vector<EntryId>& ids) const;

  // The same in steps: prepare, then index().run over decoded.probe(), then index().finish.
  void prepare(format::Payload message, DecodedMessage& decoded) const;
  const PredicateIndex& index() const { return index_; }

 private:
  struct Columns;
  DecodedMessage::Reader& reader_in(DecodedMessage& decoded) const;

  std::unique_ptr<Columns> columns_;
  PredicateIndex index_;
};

}  // namespace weir::match
