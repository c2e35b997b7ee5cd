#pragma once

#include <map>
#include <span>

#include "match/cluster.h"

namespace weir::match {

// Where the clusters under a range are filed. Ranges of about one width share a band, in which they are
// ordered by their start, rounded down. So those that can hold a number are a short run in each band.
struct RangeKey {
  static RangeKey of(const Range& range);
  auto operator<=>(const RangeKey&) const = default;

  ColumnId attribute = 0;
  bool mirrored = false;  // It has only an upper bound, and is filed as a range of the negated number.
  double reach = 0;       // No range in the band ends further than this from its rounded start.
  double start = 0;
};

template <typename Shelf>
class RangeDirectory {
 public:
  Shelf& operator[](const RangeKey& key) { return bands_[band_of(key)][key.start]; }

  void erase(const RangeKey& key) {
    const auto band = bands_.find(band_of(key));
    band->second.erase(key.start);
    if (band->second.empty()) bands_.erase(band);
  }

  // Visits every shelf that may hold a range around one of the numbers, which are by attribute.
  template <typename Visit>
  void for_each_near(std::span<const double> numbers, Visit visit) const {
    for (const auto& [band, shelves] : bands_) {
      const double number = band.mirrored ? -numbers[band.attribute] : numbers[band.attribute];
      if (std::isnan(number)) continue;
      for (auto shelf = shelves.lower_bound(number - band.reach);
           shelf != shelves.end() && shelf->first <= number; ++shelf)
        visit(shelf->second);
    }
  }

 private:
  static RangeKey band_of(RangeKey key) { return {key.attribute, key.mirrored, key.reach}; }

  std::map<RangeKey, std::map<double, Shelf>> bands_;
};

}  // namespace weir::match
