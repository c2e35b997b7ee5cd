#include "offload/p4/cells.h"

#include <algorithm>
#include <cstdlib>

namespace weir::offload::p4 {
namespace {

constexpr std::ptrdiff_t kRegionWords = 4;  // The action's name, then generation, first cell and mask.

std::uint64_t parameter_in(const std::string& word) { return std::strtoull(word.c_str(), nullptr, 10); }

}  // namespace

// Regions that this change gives up stay taken until the next, since packets use them while it is applied.
Cells::Cells(std::uint32_t count, const Entries& old_streams, std::uint64_t highest_generation)
    : count_(count), generation_(highest_generation) {
  std::map<std::uint64_t, std::uint64_t> taken{{count, 0}};
  for (const auto& [stream, call] : old_streams) {
    if (std::ssize(call) < kRegionWords || parameter_in(call[1]) == 0) continue;
    const Region region{parameter_in(call[1]), parameter_in(call[2]), parameter_in(call[3]) + 1};
    const Call rest(call.begin() + kRegionWords, call.end());
    by_stream_[{stream, rest}] = region;
    if (Region& widest = shared_.try_emplace(rest, region).first->second; region.size > widest.size)
      widest = region;
    taken[region.first] = region.size;
  }
  std::uint64_t end = 0;
  for (const auto& [first, size] : taken) {
    if (first > end) gaps_[end] = first - end;
    end = first + size;
  }
}

Result<Call> Cells::place(const std::string& stream, const Call& rest, std::uint64_t size, bool own) {
  if (const auto old = by_stream_.find({stream, rest}); old != by_stream_.end())
    return entry(old->second, rest);
  if (const auto old = shared_.find(rest); !own && old != shared_.end() && old->second.size >= size)
    return entry(old->second, rest);
  const Region region = WEIR_TRY(allocate(size));
  if (!own) shared_[rest] = region;
  return entry(region, rest);
}

Call Cells::entry(const Region& region, const Call& rest) {
  Call call{"run", std::to_string(region.generation), std::to_string(region.first),
            std::to_string(region.size - 1)};
  call.insert(call.end(), rest.begin(), rest.end());
  return call;
}

Result<Region> Cells::allocate(std::uint64_t size) {
  const auto gap = std::ranges::find_if(gaps_, [&](const auto& each) { return each.second >= size; });
  if (gap == gaps_.end()) {
    return Failure(Error{fmt::format("the switch's table of {} state cells is full", count_), std::nullopt,
                         "raise --cells, or lower --keys"});
  }
  const auto [first, room] = *gap;
  gaps_.erase(gap);
  if (room > size) gaps_[first + size] = room - size;
  return Region{++generation_, first, size};
}

}  // namespace weir::offload::p4
