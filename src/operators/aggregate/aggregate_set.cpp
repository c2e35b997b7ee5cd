#include "operators/aggregate/aggregate_set.h"

#include <algorithm>

#include "base/check.h"

namespace weir::operators {

void AggregateSet::Destroy::operator()(char* block) const {
  const AggregateSet* set = *reinterpret_cast<const AggregateSet**>(block);
  for (const Member& member : set->members_) member.aggregator->destroy(block + member.offset);
  ::operator delete(block);
}

AggregateSet::AggregateSet(std::vector<AggregateCall> calls) : calls_(std::move(calls)) {
  for (const AggregateCall& call : calls_) {
    members_.push_back({call.function->make(call.parameter, call.distinct), block_bytes_});
    WEIR_CHECK(members_.back().aggregator);
    block_bytes_ += members_.back().aggregator->size();
    keeps_values_ |= call.distinct || call.function->keeps_values;
  }
}

void AggregateSet::need_inputs(ColumnList& columns) const {
  for (const AggregateCall& call : calls_) {
    need(columns, call.args);
    need(columns, call.filter);
  }
}

std::string AggregateSet::describe(const ColumnNames& names) const {
  std::string text;
  for (const AggregateCall& call : calls_) text += (text.empty() ? "" : ", ") + call.describe(names);
  return text;
}

Block AggregateSet::create() const {
  char* block = static_cast<char*>(::operator new(block_bytes_));
  *reinterpret_cast<const AggregateSet**>(block) = this;
  for (const Member& member : members_) member.aggregator->create(block + member.offset);
  return Block(block);
}

void AggregateSet::clear(Block& block) const {
  if (!block) {
    block = create();
    return;
  }
  for (const Member& member : members_) {
    member.aggregator->destroy(block.get() + member.offset);
    member.aggregator->create(block.get() + member.offset);
  }
}

const AggregateInput* AggregateSet::evaluate(const Batch& batch, ColumnId time, expr::Context context) const {
  auto* inputs = context.arena.allocate<AggregateInput>(calls_.size());
  const Value* times = batch.columns[time];
  for (std::size_t i = 0; i < calls_.size(); ++i) {
    const AggregateCall& call = calls_[i];
    // A time is never NULL, so it stands in for the argument of count(*).
    const auto argument = [&](std::size_t index) {
      return index < call.args.size() ? expr::evaluate(*call.args[index], batch, context) : times;
    };
    inputs[i] = {argument(0), argument(1), call.filter ? truth_of(call.filter, batch, context) : nullptr,
                 times};
  }
  return inputs;
}

void AggregateSet::add(std::span<char* const> blocks, const AggregateInput* inputs, std::size_t first,
                       AggregateContext context) const {
  for (std::size_t i = 0; i < members_.size(); ++i) {
    members_[i].aggregator->add(blocks, members_[i].offset, inputs[i], first, context);
  }
}

void AggregateSet::merge(const Block& block, const Block& later) const {
  for (const Member& member : members_)
    member.aggregator->merge(block.get() + member.offset, later.get() + member.offset);
}

bool AggregateSet::has_room(const Block& block, const Block& later) const {
  return std::ranges::all_of(members_, [&](const Member& member) {
    const Aggregator& one = *member.aggregator;
    return one.kept(block.get() + member.offset) + one.kept(later.get() + member.offset) <= kMaxKeptValues;
  });
}

Value AggregateSet::result(std::size_t index, const Block& block, AggregateContext context) const {
  return members_[index].aggregator->result(block.get() + members_[index].offset, context);
}

void AggregateSet::save(const Block& block, ByteWriter& out) const {
  out.fixed(block != nullptr);
  if (!block) return;
  for (const Member& member : members_) member.aggregator->save(block.get() + member.offset, out);
}

Block AggregateSet::load(ByteReader& in) const {
  if (!in.fixed<bool>()) return nullptr;
  Block block = create();
  for (const Member& member : members_) member.aggregator->load(block.get() + member.offset, in);
  return block;
}

}  // namespace weir::operators
