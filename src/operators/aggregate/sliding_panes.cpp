#include "operators/aggregate/sliding_panes.h"

#include "base/stored_ranges.h"

namespace weir::operators {

void SlidingPanes::push(const AggregateSet& set, std::int64_t position, Block pane) {
  if (!set.keeps_values()) {
    if (!newer_) newer_ = set.create();
    set.merge(newer_, pane);
  }
  panes_.push_back({position, std::move(pane)});
}

void SlidingPanes::evict_before(const AggregateSet& set, std::int64_t position) {
  while (!empty() && panes_[head_].position < position) panes_[head_++].block.reset();
  if (head_ <= split_) return;
  panes_.erase(panes_.begin(), panes_.begin() + static_cast<std::ptrdiff_t>(head_));
  head_ = 0;
  split_ = panes_.size();
  newer_.reset();
  if (set.keeps_values()) return;
  for (std::size_t i = split_; i > 1; --i) set.merge(panes_[i - 2].block, panes_[i - 1].block);
}

void SlidingPanes::total(const AggregateSet& set, Block& into) const {
  set.clear(into);
  if (set.keeps_values()) {
    for (std::size_t i = head_; i < panes_.size(); ++i) set.merge(into, panes_[i].block);
    return;
  }
  if (head_ < split_) set.merge(into, panes_[head_].block);
  if (newer_) set.merge(into, newer_);
}

void SlidingPanes::save(const AggregateSet& set, ByteWriter& out) const {
  out.varint(panes_.size() - head_);
  for (std::size_t i = head_; i < panes_.size(); ++i) {
    out.fixed(panes_[i].position);
    set.save(panes_[i].block, out);
  }
  out.varint(split_ - head_);
  set.save(newer_, out);
}

void SlidingPanes::load(const AggregateSet& set, ByteReader& in) {
  panes_.resize(in.count());
  for (Pane& pane : panes_) {
    pane.position = read_moment(in);
    pane.block = set.load(in);
    if (!pane.block) in.fail();
  }
  split_ = in.varint();
  if (split_ > panes_.size()) in.fail();
  newer_ = set.load(in);
}

}  // namespace weir::operators
