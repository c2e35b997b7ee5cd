#pragma once

#include "operators/aggregate/aggregate.h"

namespace weir::operators {

// The aggregates of one operator. A group's states lie side by side in one block.
class AggregateSet {
 public:
  struct Destroy {
    void operator()(char* block) const;
  };
  // A block finds its set through a pointer in front of it, so it may not outlive the set.
  using Block = std::unique_ptr<char, Destroy>;

  explicit AggregateSet(std::vector<AggregateCall> calls);
  AggregateSet(AggregateSet&&) = delete;

  std::size_t size() const { return calls_.size(); }
  const std::vector<AggregateCall>& calls() const { return calls_; }
  bool keeps_values() const { return keeps_values_; }
  void need_inputs(ColumnList& columns) const;
  std::string describe(const ColumnNames& names) const;

  Block create() const;
  void clear(Block& block) const;
  const AggregateInput* evaluate(const Batch& batch, ColumnId time, expr::Context context) const;
  // Adds row `first + i` to blocks[i], unless that is null.
  void add(std::span<char* const> blocks, const AggregateInput* inputs, std::size_t first,
           AggregateContext context) const;
  void add(const Block& block, const AggregateInput* inputs, std::size_t row,
           AggregateContext context) const {
    char* const one = block.get();
    add({&one, 1}, inputs, row, context);
  }
  void merge(const Block& block, const Block& later) const;
  // Whether merging them would stay within kMaxKeptValues.
  bool has_room(const Block& block, const Block& later) const;
  // May point into the block.
  Value result(std::size_t index, const Block& block, AggregateContext context) const;

  std::unique_ptr<MovingTotal> make_moving(std::size_t index) const {
    return members_[index].aggregator->make_moving(members_[index].offset);
  }

  // The block may be null.
  void save(const Block& block, ByteWriter& out) const;
  Block load(ByteReader& in) const;

 private:
  struct Member {
    std::unique_ptr<Aggregator> aggregator;
    std::size_t offset = 0;
  };
  std::vector<AggregateCall> calls_;
  std::vector<Member> members_;
  std::size_t block_bytes_ = sizeof(void*);
  bool keeps_values_ = false;
};

using Block = AggregateSet::Block;

}  // namespace weir::operators
