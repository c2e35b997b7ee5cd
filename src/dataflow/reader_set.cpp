#include "dataflow/reader_set.h"

#include "dataflow/flow.h"

namespace weir::dataflow {
namespace {

// Below this, testing each condition over the whole batch is quicker.
constexpr std::size_t kLeastIndexed = 16;

bool by_rank(const Reader* a, const Reader* b) { return a->rank() < b->rank(); }

void insert_in_order(std::vector<Reader*>& readers, Reader& reader) {
  readers.insert(std::upper_bound(readers.begin(), readers.end(), &reader, by_rank), &reader);
}

match::EntryId id_of(const Reader& reader) { return reinterpret_cast<match::EntryId>(&reader); }

}  // namespace

void ReaderSet::add(Reader& reader) {
  insert_in_order(all_, reader);
  if (index_) return file(reader);
  if (all_.size() < kLeastIndexed) return;
  index_ = std::make_unique<Index>();
  for (Reader* each : all_) file(*each);
}

void ReaderSet::file(Reader& reader) {
  if (reader.condition()) return index_->conditions.add(id_of(reader), reader.condition());
  insert_in_order(index_->unconditional, reader);
}

void ReaderSet::remove(Reader& reader) {
  std::erase(all_, &reader);
  if (index_ && !index_->conditions.remove(id_of(reader))) std::erase(index_->unconditional, &reader);
}

std::span<const ReaderSet::Hit> ReaderSet::look_up(const FeedRows& rows, std::size_t width) {
  std::vector<Hit>& hits = index_->hits;
  std::vector<Value> event(width);
  std::vector<match::EntryId> ids;
  std::size_t count = 0;
  for (std::uint32_t row = 0; row < rows.batch.rows; ++row) {
    for (std::size_t id = 0; id < width; ++id)
      event[id] = rows.batch.columns[id] ? rows.batch.columns[id][row] : Value();
    index_->conditions.match(event, index_->probe, index_->scratch, ids);
    for (const match::EntryId id : ids) {
      auto* reader = reinterpret_cast<Reader*>(id);
      if (reader->flow_is_paused()) continue;
      if (reader->hit >= count || hits[reader->hit].reader != reader) {
        if (count == hits.size()) hits.emplace_back();
        hits[reader->hit = count++].reader = reader;
        hits[reader->hit].rows.clear();
      }
      hits[reader->hit].rows.push_back(row);
    }
  }
  std::sort(hits.begin(), hits.begin() + static_cast<std::ptrdiff_t>(count),
            [](const Hit& a, const Hit& b) { return by_rank(a.reader, b.reader); });
  return {hits.data(), count};
}

}  // namespace weir::dataflow
