#pragma once

#include "dataflow/reader.h"
#include "match/predicate_index.h"

namespace weir::dataflow {

// The readers of one feed. Where many have a WHERE, a row finds those that want it through the predicate
// index, so the others cost nothing.
class ReaderSet {
 public:
  void add(Reader& reader);
  void remove(Reader& reader);
  const std::vector<Reader*>& all() const { return all_; }

  // Calls `visit` for each reader that some row is for, in an order that is the same in every run.
  template <typename Visit>
  void select(const FeedRows& rows, std::size_t width, Arena& arena, Visit visit) {
    for (Reader* reader : index_ ? index_->unconditional : all_) {
      if (reader->flow_is_paused()) continue;
      const Arena::Mark mark = arena.mark();
      visit(*reader, reader->select(rows, arena));
      arena.rewind(mark);
    }
    if (!index_) return;
    for (const Hit& hit : look_up(rows, width)) {
      const Arena::Mark mark = arena.mark();
      visit(*hit.reader, hit.reader->take(rows, hit.rows.data(), hit.rows.size(), arena));
      arena.rewind(mark);
    }
  }

 private:
  struct Hit {
    Reader* reader = nullptr;
    std::vector<std::uint32_t> rows;
  };
  struct Index {
    match::PredicateIndex conditions;
    match::Probe probe;
    match::Scratch scratch;
    std::vector<Reader*> unconditional;
    std::vector<Hit> hits;  // Reused.
  };
  void file(Reader& reader);
  std::span<const Hit> look_up(const FeedRows& rows, std::size_t width);

  std::vector<Reader*> all_;
  std::unique_ptr<Index> index_;
};

}  // namespace weir::dataflow
