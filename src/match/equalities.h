#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <vector>

#include "data/batch.h"
#include "data/owned_value.h"

namespace weir::match {

// Small, and reused once it is free. 0 is the equality that every event satisfies.
using EqualityId = std::uint32_t;

// Each distinct `attribute = constant`, stored once, for phase H.
class Equalities {
 public:
  // Uses are counted: each acquire needs a release.
  EqualityId acquire(ColumnId attribute, Value constant);
  void release(EqualityId id);

  std::size_t id_limit() const { return entries_.size(); }
  std::size_t bytes() const;
  // How many constants its attribute is compared with: the more, the rarer each is likely to be.
  std::size_t rivals(EqualityId id) const;

  // Appends those that SQL's comparison finds true, each once.
  void find_true(std::span<const Value> event, std::vector<EqualityId>& out) const;

 private:
  // A whole number is always an Int here.
  struct Key {
    Key(ColumnId attribute, Value value);
    bool operator==(const Key& other) const;

    ColumnId attribute;
    Value value;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const;
  };
  struct Entry {
    OwnedValue constant;
    ColumnId attribute = 0;
    std::uint32_t uses = 0;
  };
  // How many constants of each kind an attribute has, so that no look-up is made in vain.
  struct Census {
    ColumnId attribute = 0;
    int numbers = 0, booleans = 0, texts = 0, spellings = 0;
  };

  void enrol(EqualityId id, int change);
  void find_for(const Census& census, Value value, std::vector<EqualityId>& out) const;

  std::vector<Entry> entries_{1};
  std::vector<EqualityId> free_;
  absl::flat_hash_map<Key, EqualityId, Hash> by_constant_;
  // Text constants by the number or Boolean that they spell.
  absl::flat_hash_map<Key, std::vector<EqualityId>, Hash> by_spelling_;
  std::vector<Census> censuses_;  // In order of attribute.
  std::ptrdiff_t text_bytes_ = 0;
};

}  // namespace weir::match
