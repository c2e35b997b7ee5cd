#include "data/arena.h"

#include <algorithm>

namespace weir {
namespace {
constexpr std::size_t kBlockBytes = std::size_t{256} << 10;
constexpr std::size_t kKeptBytes = std::size_t{4} << 20;
}  // namespace

void Arena::start_block(std::size_t size) {
  if (used_ == blocks_.size()) blocks_.emplace_back();
  Block& block = blocks_[used_++];
  if (block.size < size) {
    block.size = std::max(size, kBlockBytes);
    block.bytes = std::make_unique_for_overwrite<char[]>(block.size);
  }
  next_ = block.bytes.get();
  end_ = next_ + block.size;
}

void Arena::reset() {
  std::size_t total = 0;
  std::erase_if(blocks_, [&](const Block& block) { return (total += block.size) > kKeptBytes; });
  rewind({});
}

}  // namespace weir
