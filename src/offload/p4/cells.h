#pragma once

#include "offload/p4/switch_state.h"

namespace weir::offload::p4 {

// A run of register cells. The switch takes a cell for empty if another generation wrote it.
struct Region {
  std::uint64_t generation = 0;
  std::uint64_t first = 0;
  std::uint64_t size = 1;  // A power of two.
};

// Gives out regions so that a stream which stays keeps its state. A stream's entry starts with its region.
class Cells {
 public:
  Cells(std::uint32_t count, const Entries& old_streams, std::uint64_t highest_generation);

  // `rest` is what follows the region in the entry. Streams with the same `rest` share a region, unless it is
  // `own`. Gives the whole entry.
  Result<Call> place(const std::string& stream, const Call& rest, std::uint64_t size, bool own);
  // With an empty region, for a stream that keeps no state.
  static Call entry(const Region& region, const Call& rest);

 private:
  Result<Region> allocate(std::uint64_t size);

  std::uint32_t count_;
  std::uint64_t generation_;
  std::map<std::pair<std::string, Call>, Region> by_stream_;
  std::map<Call, Region> shared_;
  std::map<std::uint64_t, std::uint64_t> gaps_;  // From a first cell to a size.
};

}  // namespace weir::offload::p4
