#pragma once

#include "operators/aggregate/aggregate_set.h"

namespace weir::operators {

// A queue of partial aggregates whose total costs the same however many there are. The older panes each hold
// the total from themselves to the split, and one more block holds the total of the newer ones. Aggregates
// that keep their values would be copied into every older pane that way, so theirs are merged afresh each
// time.
class SlidingPanes {
 public:
  bool empty() const { return head_ == panes_.size(); }
  std::size_t size() const { return panes_.size() - head_; }
  // Positions only rise.
  void push(const AggregateSet& set, std::int64_t position, Block pane);
  void evict_before(const AggregateSet& set, std::int64_t position);
  void total(const AggregateSet& set, Block& into) const;
  // For aggregates that keep their values, whose panes stay as they were pushed.
  template <typename Visit>
  void for_each_before(std::int64_t position, Visit visit) const {
    for (std::size_t i = head_; i < panes_.size() && panes_[i].position < position; ++i)
      visit(panes_[i].block.get());
  }

  void save(const AggregateSet& set, ByteWriter& out) const;
  void load(const AggregateSet& set, ByteReader& in);

 private:
  struct Pane {
    std::int64_t position = 0;
    Block block;
  };
  std::vector<Pane> panes_;
  std::size_t head_ = 0;
  std::size_t split_ = 0;
  Block newer_;
};

}  // namespace weir::operators
