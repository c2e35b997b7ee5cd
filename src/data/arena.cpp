#include "data/arena.h"

#include <algorithm>

namespace weir {
namespace {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
// Each allocation is a block of its own, so that ASan sees an overrun, and a use after reset().
constexpr std::size_t kBlockBytes = 0, kKeptBytes = 0;
#else
constexpr std::size_t kBlockBytes = std::size_t{256} << 10;
constexpr std::size_t kKeptBytes = std::size_t{4} << 20;
#endif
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
