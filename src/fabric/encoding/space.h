#pragma once

#include <array>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "base/bytes.h"
#include "fabric/encoding/prefix.h"
#include "fabric/settings.h"

namespace weir::fabric {

// Both ends are in it.
struct Interval {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};
using Point = std::array<double, kMaxAttributes>;
using Box = std::array<Interval, kMaxAttributes>;

// The attribute space, cut in two along one dimension after another: 0 is below a cut, and 1 at or above it.
class Space {
 public:
  // A cell is cut at the median of the sample's points in it while it has enough of them, and then in the
  // middle.
  Space(std::vector<Interval> ranges, int bits, std::vector<Point> sample = {});

  // Nothing if the point is out of range.
  std::optional<Prefix> encode(const Point& point) const;
  // At most `most` disjoint prefixes, in order, that between them hold every point of the boxes.
  std::vector<Prefix> cover(std::span<const Box> boxes, std::size_t most) const;

  // Spaces that write the same bytes encode alike.
  void describe(ByteWriter& out) const;

 private:
  static constexpr int kMiddle = -1;
  struct Cut {
    double at;
    std::array<int, 2> next{kMiddle, kMiddle};
  };
  struct Cell {
    Prefix prefix;
    Box bounds;  // Here `high` is not in it.
    int cut = kMiddle;
  };

  Cell whole() const;
  std::size_t dimension_of(const Cell& cell) const { return cell.prefix.length % ranges_.size(); }
  double cut_of(const Cell& cell) const;
  void descend(Cell& cell, bool upper) const;
  int learn(Cell cell, std::span<Point> points);
  bool bring_inside(Point& point) const;
  std::optional<double> waste(const Cell& cell, std::span<const Box> boxes) const;

  std::vector<Interval> ranges_;
  int bits_;
  std::vector<Cut> cuts_;
};

}  // namespace weir::fabric
