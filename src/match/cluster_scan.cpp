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
constexpr std::size_t kGroupsAtOnce = 256;
constexpr std::size_t kGroupsAhead = 12;

struct Group {
  const Cluster* cluster;
  std::uint32_t first, count;
};

template <typename Tag>
HWY_INLINE std::uint64_t to_bits(Tag tag, hn::Mask<Tag> mask) {
  std::uint64_t bits = 0;
  hn::StoreMaskBits(tag, mask, reinterpret_cast<std::uint8_t*>(&bits));
  return bits;
}

#if HWY_TARGET == HWY_SCALAR
HWY_INLINE std::uint64_t check_bits(const Cluster& cluster, std::uint32_t first, std::uint32_t count,
                                    const std::uint8_t* page) {
  std::uint64_t passing = 0;
  for (std::uint32_t lane = 0; lane < count; ++lane) {
    unsigned lacking = 0;
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < kBitColumns; ++i)
      lacking |= cluster.masks(i)[first + lane] & ~page[cluster.bytes(i)[first + lane]];
    passing |= std::uint64_t{lacking == 0} << lane;
  }
  return passing;
}
#else
using Bytes = hn::CappedTag<std::uint8_t, kGroup>;
using ByteVector = hn::Vec<Bytes>;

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
  return passing;
}
#endif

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

// Clusters are short and scattered, which defeats the processor's own prefetching.
HWY_INLINE void prefetch(Group group) {
  const Cluster& cluster = *group.cluster;
  if (cluster.shape().checks_bits) {
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < kBitColumns; ++i) {
      __builtin_prefetch(cluster.bytes(i) + group.first);
      __builtin_prefetch(cluster.masks(i) + group.first);
    }
  }
  for (std::size_t i = 0; i < cluster.shape().ranges; ++i) {
    for (std::uint32_t at = group.first; at < group.first + group.count; at += 8) {
      __builtin_prefetch(cluster.attributes(i) + at);
      __builtin_prefetch(cluster.lows(i) + at);
      __builtin_prefetch(cluster.highs(i) + at);
    }
  }
}

// No branch depends on the event until all the groups are checked: one mispredicted costs as much as a group.
void scan_groups(std::span<const Group> groups, const std::uint8_t* bits, const double* numbers,
                 std::vector<const Slot*>& passed) {
  struct Survivors {
    const Slot* first;
    std::uint64_t passing;
  };
  Survivors survivors[kGroupsAtOnce];
  std::size_t found = 0;
  for (const Group& group : groups.first(std::min(kGroupsAhead, groups.size()))) prefetch(group);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (i + kGroupsAhead < groups.size()) prefetch(groups[i + kGroupsAhead]);
    const auto [cluster, first, count] = groups[i];
    const Cluster::Shape shape = cluster->shape();
    std::uint64_t passing = ~std::uint64_t{0} >> (kGroup - count);
    if (shape.checks_bits) passing &= check_bits(*cluster, first, count, bits + shape.page * kPageBytes);
    for (std::size_t range = 0; range < shape.ranges; ++range)
      passing = check_range(*cluster, range, first, passing, numbers);
    survivors[found] = {cluster->slots() + first, passing};
    found += passing != 0 ? 1 : 0;
  }
  for (auto [first, passing] : std::span(survivors, found)) {
    do {
      passed.push_back(first + std::countr_zero(passing));
      __builtin_prefetch(passed.back());
    } while ((passing &= passing - 1) != 0);
  }
}

}  // namespace

void scan(std::span<const Stretch> stretches, const std::uint8_t* bits, const double* numbers,
          std::vector<const Slot*>& passed) {
  Group groups[kGroupsAtOnce];
  std::size_t count = 0;
  for (const auto [cluster, begin, end] : stretches) {
    for (std::uint32_t first = begin; first < end; first += kGroup) {
      groups[count++] = {cluster, first, std::min(kGroup, end - first)};
      if (count == kGroupsAtOnce) scan_groups({groups, std::exchange(count, 0)}, bits, numbers, passed);
    }
  }
  scan_groups({groups, count}, bits, numbers, passed);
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
