#include "fabric/encoding/space.h"

#include <cmath>
#include <numeric>
#include <queue>

#include "base/check.h"

namespace weir::fabric {
namespace {

constexpr std::size_t kFewestPointsForMedian = 8;

double just_below(double value) { return std::nextafter(value, -INFINITY); }

// Two halves become their whole.
std::vector<Prefix> joined(std::vector<Prefix> prefixes) {
  std::ranges::sort(prefixes);
  std::vector<Prefix> out;
  for (Prefix prefix : prefixes) {
    while (!out.empty() && prefix.length > 0 && out.back() == prefix.parent().child(false)) {
      out.pop_back();
      prefix = prefix.parent();
    }
    out.push_back(prefix);
  }
  return out;
}

}  // namespace

Space::Space(std::vector<Interval> ranges, int bits, std::vector<Point> sample)
    : ranges_(std::move(ranges)), bits_(bits) {
  WEIR_CHECK(!ranges_.empty() && ranges_.size() <= kMaxAttributes && bits > 0 && bits <= kMaxBits);
  std::vector<Point> inside;
  for (Point& point : sample)
    if (bring_inside(point)) inside.push_back(point);
  learn(whole(), inside);
}

// The top of a range belongs to its highest cell.
bool Space::bring_inside(Point& point) const {
  for (std::size_t d = 0; d < ranges_.size(); ++d) {
    if (!(point[d] >= ranges_[d].low && point[d] <= ranges_[d].high)) return false;
    if (point[d] == ranges_[d].high) point[d] = just_below(point[d]);
  }
  return true;
}

Space::Cell Space::whole() const {
  Cell cell{.cut = cuts_.empty() ? kMiddle : 0};
  std::ranges::copy(ranges_, cell.bounds.begin());
  return cell;
}

double Space::cut_of(const Cell& cell) const {
  const Interval& side = cell.bounds[dimension_of(cell)];
  return cell.cut == kMiddle ? std::midpoint(side.low, side.high) : cuts_[cell.cut].at;
}

void Space::descend(Cell& cell, bool upper) const {
  Interval& side = cell.bounds[dimension_of(cell)];
  (upper ? side.low : side.high) = cut_of(cell);
  if (cell.cut != kMiddle) cell.cut = cuts_[cell.cut].next[upper];
  cell.prefix = cell.prefix.child(upper);
}

int Space::learn(Cell cell, std::span<Point> points) {
  if (points.size() < kFewestPointsForMedian || cell.prefix.length == bits_) return kMiddle;
  const std::size_t d = dimension_of(cell);
  const auto value = [d](const Point& point) { return point[d]; };
  const auto middle = points.begin() + std::ssize(points) / 2;
  std::ranges::nth_element(points, middle, {}, value);
  double at = (*middle)[d];
  // Where most points share the lowest value, the next value parts them from the others.
  if (const Interval side = cell.bounds[d]; at == side.low) {
    at = side.high;
    for (const Point& point : points)
      if (point[d] > side.low) at = std::min(at, point[d]);
    if (at == side.high) at = std::midpoint(side.low, side.high);
  }
  cell.cut = static_cast<int>(cuts_.size());
  cuts_.push_back({at});
  const std::size_t above = std::ranges::partition(points, [&](double v) { return v < at; }, value).size();
  for (const bool upper : {false, true}) {
    Cell half = cell;
    descend(half, upper);
    const int next = learn(half, upper ? points.last(above) : points.first(points.size() - above));
    cuts_[cell.cut].next[upper] = next;
  }
  return cell.cut;
}

std::optional<Prefix> Space::encode(const Point& point) const {
  Point inside = point;
  if (!bring_inside(inside)) return std::nullopt;
  Cell cell = whole();
  while (cell.prefix.length < bits_) descend(cell, inside[dimension_of(cell)] >= cut_of(cell));
  return cell.prefix;
}

// Roughly the share of all events that are in the cell and in no box. It is zero only if a box holds the
// whole cell, and nothing if none touches it.
std::optional<double> Space::waste(const Cell& cell, std::span<const Box> boxes) const {
  std::optional<double> best;
  for (const Box& box : boxes) {
    double share = 1;
    bool touches = true;
    for (std::size_t d = 0; touches && d < ranges_.size(); ++d) {
      const Interval side = cell.bounds[d];
      const double low = std::max(box[d].low, side.low), high = std::min(box[d].high, side.high);
      touches = low <= high && low < side.high;
      if (touches && (low > side.low || high < just_below(side.high)))
        share *= std::min(0.999, (high - low) / (side.high - side.low));
    }
    if (touches) best = std::max(best.value_or(0), share);
  }
  return best ? std::optional(std::ldexp(1 - *best, -cell.prefix.length)) : std::nullopt;
}

std::vector<Prefix> Space::cover(std::span<const Box> boxes, std::size_t most) const {
  std::vector<Box> wanted(boxes.begin(), boxes.end());
  for (Box& box : wanted) {
    for (std::size_t d = 0; d < ranges_.size(); ++d)
      if (box[d].low == ranges_[d].high && box[d].low <= box[d].high) box[d].low = just_below(box[d].low);
  }
  // The cell that wastes most is cut first.
  struct Candidate {
    double waste;
    Cell cell;
    bool operator<(const Candidate& other) const { return waste < other.waste; }
  };
  std::priority_queue<Candidate> open;
  std::vector<Prefix> done;
  if (const auto lost = waste(whole(), wanted)) open.push({*lost, whole()});
  while (!open.empty()) {
    const Candidate worst = open.top();
    open.pop();
    if (worst.waste == 0 || worst.cell.prefix.length == bits_) {
      done.push_back(worst.cell.prefix);
      continue;
    }
    Cell lower = worst.cell, upper = worst.cell;
    descend(lower, false);
    descend(upper, true);
    const std::optional<double> below = waste(lower, wanted), above = waste(upper, wanted);
    if (below && above && done.size() + open.size() + 2 > most) {
      done.push_back(worst.cell.prefix);
      continue;
    }
    if (below) open.push({*below, lower});
    if (above) open.push({*above, upper});
  }
  return joined(std::move(done));
}

void Space::describe(ByteWriter& out) const {
  out.varint(bits_);
  out.varint(ranges_.size());
  for (const Interval& range : ranges_) {
    out.fixed(range.low);
    out.fixed(range.high);
  }
  for (const Cut& cut : cuts_) {
    out.fixed(cut.at);
    for (const int next : cut.next) out.fixed(next);
  }
}

}  // namespace weir::fabric
