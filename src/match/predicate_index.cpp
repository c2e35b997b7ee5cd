#include "match/predicate_index.h"

#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <deque>

#include "base/check.h"
#include "data/convert.h"
#include "expr/function.h"
#include "match/cluster_scan.h"
#include "match/filing.h"
#include "match/heap_bytes.h"
#include "match/range_directory.h"
#include "match/version.h"

namespace weir::match {
namespace {

constexpr std::uint32_t kNone = UINT32_MAX;
constexpr std::uint64_t kVisitWeight = 64;

// The clusters under one access predicate: one for each shape. They are held in place, since phase H would
// otherwise miss the cache at each.
struct Shelf {
  auto find(Cluster::Shape shape) { return std::ranges::find(clusters, shape, &Cluster::shape); }

  absl::InlinedVector<Cluster, 2> clusters;
  EqualityId access = 0;
};

// Where one of an entry's conjunctions is.
struct Placement {
  Shelf* shelf = nullptr;
  Cluster::Shape shape;
  std::uint32_t position = 0;
  std::uint32_t next = kNone;  // The entry's next placement, or the next free one.
  expr::ExprPtr rest;
};

struct IndexEntry {
  std::uint32_t first_placement = kNone;
  std::uint32_t rest_bytes = 0;
};

constexpr std::size_t kRangeShelfBytes = sizeof(Shelf) + 3 * kAllocationBytes;  // With its node in a map.

// Of the parts that are not in `counted` yet.
std::size_t expression_bytes(const expr::Expr& part, absl::flat_hash_set<const expr::Expr*>& counted) {
  constexpr std::size_t kPreparedBytes = 256, kRegexBytes = 1024, kBytesPerPreparedItem = 32;
  if (!counted.insert(&part).second) return 0;
  std::size_t bytes = sizeof part + 2 * kAllocationBytes + heap_bytes(part.args);
  if (part.constant.get().points()) bytes += kAllocationBytes + part.constant.get().as_text().size();
  if (part.prepared)
    bytes += kPreparedBytes + kBytesPerPreparedItem * (part.args.size() + part.prepared->cost);
  if (function_name(part).starts_with("regex")) bytes += kRegexBytes;
  for (const expr::ExprPtr& arg : part.args) bytes += expression_bytes(*arg, counted);
  return bytes;
}

}  // namespace

struct PredicateIndex::State {
  std::uint32_t place(EntryId id, Filing filing, std::uint32_t next);
  void unplace(std::uint32_t index);
  void count_reads(const Member& member, std::size_t ranges, const expr::ExprPtr& rest, int change);

  Equalities equalities;
  std::deque<Shelf> by_equality;
  RangeDirectory<Shelf> by_range;
  std::vector<Placement> placements;
  std::uint32_t first_free = kNone;
  absl::flat_hash_map<EntryId, IndexEntry> entries;
  std::size_t placed = 0;
  std::size_t scattered_bytes = 0;  // In clusters, shelves of ranges, and expressions.
  // How often each attribute is read as a number, and by a condition that is evaluated.
  absl::flat_hash_map<ColumnId, std::int64_t> numeric, evaluated;
  std::uint64_t version = new_version();
};

void PredicateIndex::State::count_reads(const Member& member, std::size_t ranges, const expr::ExprPtr& rest,
                                        int change) {
  const auto count = [&](auto& uses, ColumnId attribute) {
    if ((uses[attribute] += change) == 0) uses.erase(attribute);
  };
  for (std::size_t i = 0; i < ranges; ++i) count(numeric, member.ranges[i].attribute);
  std::vector<ColumnId> columns;
  if (rest) expr::collect_columns(*rest, columns);
  for (const ColumnId column : columns) count(evaluated, column);
}

std::uint32_t PredicateIndex::State::place(EntryId id, Filing filing, std::uint32_t next) {
  by_equality.resize(equalities.id_limit());
  Shelf& shelf =
      filing.access_range ? by_range[RangeKey::of(*filing.access_range)] : by_equality[filing.access];
  shelf.access = filing.access;
  if (filing.access_range && shelf.clusters.empty()) scattered_bytes += kRangeShelfBytes;
  const auto found = shelf.find(filing.shape);
  Cluster& cluster = found != shelf.clusters.end() ? *found : shelf.clusters.emplace_back(filing.shape);
  if (first_free == kNone) {
    first_free = static_cast<std::uint32_t>(placements.size());
    placements.emplace_back();
  }
  const std::uint32_t index = std::exchange(first_free, placements[first_free].next);
  count_reads(filing.member, filing.shape.ranges, filing.rest, 1);
  placements[index] = {&shelf, filing.shape, cluster.size(), next, std::move(filing.rest)};
  filing.member.slot.id = id;
  filing.member.slot.placement = index;
  scattered_bytes -= cluster.storage_bytes();
  cluster.append(filing.member);
  scattered_bytes += cluster.storage_bytes();
  ++placed;
  return index;
}

void PredicateIndex::State::unplace(std::uint32_t index) {
  const Placement placement = std::exchange(placements[index], {.next = std::exchange(first_free, index)});
  Shelf& shelf = *placement.shelf;
  Cluster& cluster = *shelf.find(placement.shape);
  const Member member = cluster.get(placement.position);
  count_reads(member, cluster.shape().ranges, placement.rest, -1);
  for (const EqualityId id : member.equalities) equalities.release(id);
  equalities.release(member.slot.last_equality);
  equalities.release(shelf.access);
  placements[cluster.slots()[cluster.size() - 1].placement].position = placement.position;
  scattered_bytes -= cluster.storage_bytes();
  cluster.erase(placement.position);
  --placed;
  if (cluster.size() > 0) {
    scattered_bytes += cluster.storage_bytes();
    return;
  }
  shelf.clusters.erase(&cluster);
  if (!shelf.clusters.empty() || shelf.access != 0 || placement.shape.ranges == 0) return;
  by_range.erase(RangeKey::of(member.ranges[placement.shape.ranges - 1]));
  scattered_bytes -= kRangeShelfBytes;
}

PredicateIndex::PredicateIndex() : state_(std::make_unique<State>()) {}
PredicateIndex::PredicateIndex(PredicateIndex&&) noexcept = default;
PredicateIndex& PredicateIndex::operator=(PredicateIndex&&) noexcept = default;
PredicateIndex::~PredicateIndex() = default;

void PredicateIndex::add(EntryId id, const expr::ExprPtr& condition) {
  remove(id);
  IndexEntry entry;
  absl::flat_hash_set<const expr::Expr*> counted;
  for (const Conjunction& conjunction : split_into_conjunctions(condition)) {
    Filing filing = plan_filing(conjunction, condition, state_->equalities);
    if (filing.rest) entry.rest_bytes += static_cast<std::uint32_t>(expression_bytes(*filing.rest, counted));
    entry.first_placement = state_->place(id, std::move(filing), entry.first_placement);
  }
  state_->scattered_bytes += entry.rest_bytes;
  state_->entries.emplace(id, entry);
  state_->version = new_version();
}

bool PredicateIndex::remove(EntryId id) {
  const auto entry = state_->entries.extract(id);
  if (!entry) return false;
  state_->scattered_bytes -= entry.mapped().rest_bytes;
  for (std::uint32_t index = entry.mapped().first_placement; index != kNone;)
    state_->unplace(std::exchange(index, state_->placements[index].next));
  state_->version = new_version();
  return true;
}

std::size_t PredicateIndex::bytes() const {
  constexpr std::size_t kLeastDequeBytes = 600;
  const State& state = *state_;
  return sizeof state + state.equalities.bytes() + kLeastDequeBytes +
         state.by_equality.size() * sizeof(Shelf) + heap_bytes(state.placements) + heap_bytes(state.entries) +
         heap_bytes(state.numeric) + heap_bytes(state.evaluated) + state.scattered_bytes;
}

std::size_t PredicateIndex::size() const { return state_->entries.size(); }
bool PredicateIndex::is_current(const Probe& probe) const { return probe.version_ == state_->version; }

void PredicateIndex::prepare(std::span<const Value> event, Probe& probe) const {
  const State& state = *state_;
  probe.version_ = state.version;
  for (const EqualityId id : probe.true_equalities_) probe.bits_[id / 8] = 0;
  probe.true_equalities_.clear();
  probe.visits_.clear();
  probe.cost_ = 0;
  if (state.entries.empty()) return;

  const auto make_room = [](auto& items, std::size_t size) { items.resize(std::max(items.size(), size)); };
  make_room(probe.bits_, (state.equalities.id_limit() / kPageBits + 1) * kPageBytes);
  make_room(probe.numbers_, event.size());
  make_room(probe.columns_, event.size());
  for (const auto& [attribute, uses] : state.evaluated) probe.columns_[attribute] = &event[attribute];
  for (const auto& [attribute, uses] : state.numeric) {
    const Value number = to_number(event[attribute]);
    probe.numbers_[attribute] = number.is_null() ? NAN : number.as_number();
  }

  const auto visit = [&](const Shelf& shelf) {
    for (const Cluster& cluster : shelf.clusters) {
      probe.visits_.push_back({&cluster, probe.cost_});
      probe.cost_ += kVisitWeight + std::uint64_t{cluster.size()} * cluster.shape().weight;
    }
  };
  state.equalities.find_true(event, probe.true_equalities_);
  for (const EqualityId id : probe.true_equalities_) {
    probe.bits_[id / 8] |= 1U << id % 8;
    __builtin_prefetch(&state.by_equality[id]);
  }
  for (const EqualityId id : probe.true_equalities_) visit(state.by_equality[id]);
  state.by_range.for_each_near(probe.numbers_, visit);
}

void PredicateIndex::run(const Probe& probe, Task task, Scratch& scratch, std::vector<EntryId>& ids) const {
  WEIR_CHECK(is_current(probe));
  if (task.cost() == 0) return;
  // A member belongs to the task in which its own work starts.
  scratch.stretches_.clear();
  for (auto visit = std::ranges::upper_bound(probe.visits_, task.from, {}, &Probe::Visit::start) - 1;
       visit != probe.visits_.end() && visit->start < task.to; ++visit) {
    const std::uint64_t size = visit->cluster->size(), weight = visit->cluster->shape().weight;
    const auto members_before = [&](std::uint64_t work) {
      if (work <= visit->start) return std::uint32_t{0};
      return static_cast<std::uint32_t>(
          work - visit->start >= size * weight ? size : (work - visit->start + weight - 1) / weight);
    };
    scratch.stretches_.push_back({visit->cluster, members_before(task.from), members_before(task.to)});
  }
  scratch.passed_.clear();
  scan_clusters(scratch.stretches_, probe.bits_.data(), probe.numbers_.data(), scratch.passed_);

  const Batch event{1, const_cast<const Value**>(probe.columns_.data())};
  const expr::Context context{scratch.arena_, scratch.unusable, probe.max_value_bytes};
  for (const Slot* slot : scratch.passed_) {
    std::uint32_t row = 0;
    if ((probe.bits_[slot->last_equality / 8] >> slot->last_equality % 8 & 1) == 0) continue;
    if (!slot->has_rest || expr::select(*state_->placements[slot->placement].rest, event, context, &row) == 1)
      ids.push_back(slot->id);
  }
}

// An entry with several conjunctions may have been found through more than one.
void PredicateIndex::finish(std::vector<EntryId>& ids) const {
  if (state_->placed == state_->entries.size()) return;
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
}

void PredicateIndex::match(std::span<const Value> event, Probe& probe, Scratch& scratch,
                           std::vector<EntryId>& ids) const {
  ids.clear();
  prepare(event, probe);
  run(probe, probe.whole(), scratch, ids);
  finish(ids);
}

}  // namespace weir::match
