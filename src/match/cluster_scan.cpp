#include "match/cluster_scan.h"

#include <bit>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "match/cluster_scan.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weir::match::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Members are checked in groups of as many as a mask has bits.
constexpr std::uint32_t kGroup = 64;
constexpr std::size_t kStretchesAhead = 2;

HWY_INLINE bool passes(const Cluster& cluster, std::uint32_t at, const std::uint8_t* page,
                       const double* numbers) {
  bool all = true;
  for (std::size_t i = 0; i < kBitColumns; ++i)
    all &= (cluster.masks(i)[at] & ~page[cluster.bytes(i)[at]]) == 0;
  for (std::size_t i = 0; i < cluster.shape().ranges; ++i) {
    const double number = numbers[cluster.attributes(i)[at]];
    all &= number >= cluster.lows(i)[at] && number <= cluster.highs(i)[at];
  }
  return all;
}

#if HWY_TARGET != HWY_SCALAR
using Bytes = hn::CappedTag<std::uint8_t, kGroup>;
using ByteVector = hn::Vec<Bytes>;

template <typename Tag>
HWY_INLINE std::uint64_t to_bits(Tag tag, hn::Mask<Tag> mask) {
  std::uint64_t bits = 0;
  hn::StoreMaskBits(tag, mask, reinterpret_cast<std::uint8_t*>(&bits));
  return bits;
}

// table[index]: a shuffle for each 16 bytes of the table, chosen among by the index's upper bits.
template <std::size_t kSize>
HWY_INLINE ByteVector look_up(const std::uint8_t* table, ByteVector index, ByteVector low_nibble) {
  if constexpr (kSize == 16) {
    return hn::TableLookupBytes(hn::LoadDup128(Bytes(), table), low_nibble);
  } else {
    return hn::IfThenElse(hn::TestBit(index, hn::Set(Bytes(), kSize / 2)),
                          look_up<kSize / 2>(table + kSize / 2, index, low_nibble),
                          look_up<kSize / 2>(table, index, low_nibble));
  }
}

HWY_INLINE std::uint64_t check_bits(const Cluster& cluster, std::uint32_t first, std::uint32_t count,
                                    const std::uint8_t* page) {
  const Bytes tag;
  std::uint64_t passing = 0;
  for (std::uint32_t lane = 0; lane < count; lane += hn::Lanes(tag)) {
    ByteVector lacking = hn::Zero(tag);
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < kBitColumns; ++i) {
      const ByteVector index = hn::LoadU(tag, cluster.bytes(i) + first + lane);
      const ByteVector found = look_up<kPageBytes>(page, index, hn::And(index, hn::Set(tag, 15)));
      lacking = hn::Or(lacking, hn::AndNot(found, hn::LoadU(tag, cluster.masks(i) + first + lane)));
    }
    passing |= to_bits(tag, hn::Eq(lacking, hn::Zero(tag))) << lane;
    if (hn::Lanes(tag) == kGroup) break;
  }
  return passing & ~std::uint64_t{0} >> (kGroup - count);
}

// Of `passing`, those whose number is in the range too.
HWY_INLINE std::uint64_t check_range(const Cluster& cluster, std::size_t range, std::uint32_t first,
                                     std::uint64_t passing, const double* numbers) {
  const hn::CappedTag<double, 8> tag;
  const hn::RebindToSigned<decltype(tag)> wide;
  const hn::Rebind<std::int32_t, decltype(tag)> narrow;
  const std::size_t count = std::bit_width(passing);
  std::uint64_t inside = 0;
  for (std::size_t lane = 0; lane < count; lane += hn::Lanes(tag)) {
    const auto attributes = hn::PromoteTo(wide, hn::LoadU(narrow, cluster.attributes(range) + first + lane));
    const auto number =
        hn::GatherIndex(tag, numbers, hn::IfThenElseZero(hn::FirstN(wide, count - lane), attributes));
    inside |= to_bits(tag, hn::And(hn::Ge(number, hn::LoadU(tag, cluster.lows(range) + first + lane)),
                                   hn::Le(number, hn::LoadU(tag, cluster.highs(range) + first + lane))))
              << lane;
  }
  return passing & inside;
}

HWY_INLINE void scan_vectors(Stretch stretch, const std::uint8_t* page, const double* numbers,
                             std::vector<const Slot*>& passed) {
  const Cluster& cluster = *stretch.cluster;
  for (std::uint32_t first = stretch.begin; first < stretch.end; first += kGroup) {
    std::uint64_t passing = check_bits(cluster, first, std::min(kGroup, stretch.end - first), page);
    for (std::size_t i = 0; i < cluster.shape().ranges; ++i)
      passing = check_range(cluster, i, first, passing, numbers);
    for (; passing != 0; passing &= passing - 1) {
      passed.push_back(cluster.slots() + first + std::countr_zero(passing));
      __builtin_prefetch(passed.back());
    }
  }
}
#endif

// Clusters are short and scattered, which defeats the processor's own prefetching.
HWY_INLINE void prefetch(Stretch stretch) {
  const Cluster& cluster = *stretch.cluster;
  const auto* end = std::min(reinterpret_cast<const std::uint8_t*>(cluster.slots()), cluster.bytes(0) + 4096);
  for (const std::uint8_t* line = cluster.bytes(0); line < end; line += 64) __builtin_prefetch(line);
}

}  // namespace

void scan(std::span<const Stretch> stretches, const std::uint8_t* bits, const double* numbers,
          std::vector<const Slot*>& passed) {
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    if (i + kStretchesAhead < stretches.size()) prefetch(stretches[i + kStretchesAhead]);
    const auto [cluster, begin, end] = stretches[i];
    const std::uint8_t* page = bits + cluster->shape().page * kPageBytes;
#if HWY_TARGET != HWY_SCALAR
    if (cluster->size() >= Cluster::kFewestForVectors) {
      scan_vectors(stretches[i], page, numbers, passed);
      continue;
    }
#endif
    for (std::uint32_t at = begin; at < end; ++at)
      if (passes(*cluster, at, page, numbers)) passed.push_back(cluster->slots() + at);
  }
}

}  // namespace weir::match::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir::match {

HWY_EXPORT(scan);

void scan_clusters(std::span<const Stretch> stretches, const std::uint8_t* bits, const double* numbers,
                   std::vector<const Slot*>& passed) {
  HWY_DYNAMIC_DISPATCH(scan)(stretches, bits, numbers, passed);
}

}  // namespace weir::match
#endif
