#include <numbers>

#include "data/json_cursor.h"
#include "expr/scalar.h"

namespace weir::expr {
namespace {

constexpr double kMeanEarthRadiusMetres = 6'371'008.8;
constexpr double kRadiansPerDegree = std::numbers::pi / 180;

// The haversine formula, on a sphere.
std::optional<double> distance_m(double lat1, double lon1, double lat2, double lon2) {
  if (std::abs(lat1) > 90 || std::abs(lat2) > 90) return std::nullopt;
  const auto haversine = [](double degrees) {
    return std::pow(std::sin(degrees * kRadiansPerDegree / 2), 2);
  };
  const double h = haversine(lat2 - lat1) + std::cos(lat1 * kRadiansPerDegree) *
                                                std::cos(lat2 * kRadiansPerDegree) * haversine(lon2 - lon1);
  return 2 * kMeanEarthRadiusMetres * std::asin(std::sqrt(std::min(1.0, h)));
}

struct Point {
  double lat = 0, lon = 0;
};

std::optional<Point> read_corner(Value pair, bool longitude_first, Arena& arena) {
  const Value a = to_number(json_step(pair, {.index = 0}, arena)),
              b = to_number(json_step(pair, {.index = 1}, arena));
  if (a.is_null() || b.is_null()) return std::nullopt;
  return longitude_first ? Point{b.as_number(), a.as_number()} : Point{a.as_number(), b.as_number()};
}

// [[lat, lon], ...], or a GeoJSON Polygon, whose corners are [lon, lat] and whose further rings are holes.
struct Polygon {
  static Result<Polygon> compile(std::string_view text, const Expr&) {
    thread_local Arena arena;
    arena.reset();
    const Value shape = parse_json(text, arena).value_or(Value());
    Polygon polygon;
    bool usable = is_array(shape) && polygon.add_ring(shape, false, arena);
    if (const Value rings = json_step(shape, {"coordinates"}, arena); is_array(rings)) {
      usable = true;
      for (JsonCursor ring(rings.as_text()); ring.next();)
        usable = usable && polygon.add_ring(ring.value(arena), true, arena);
    }
    if (!usable) return fail("a polygon is three or more corners, [[lat, lon], ...], or a GeoJSON Polygon");
    return polygon;
  }

  bool add_ring(Value ring, bool longitude_first, Arena& arena) {
    if (!is_array(ring)) return false;
    std::vector<Point> corners;
    for (JsonCursor item(ring.as_text()); item.next();) {
      const std::optional<Point> corner = read_corner(item.value(arena), longitude_first, arena);
      if (!corner) return false;
      corners.push_back(*corner);
    }
    for (std::size_t i = 0; i < corners.size(); ++i)
      edges.emplace_back(corners[i], corners[(i + 1) % corners.size()]);
    return corners.size() >= 3;
  }

  std::uint64_t cost() const { return edges.size() / 4; }

  std::vector<std::pair<Point, Point>> edges;
};

// A ray due east from a point inside crosses an odd number of edges.
bool in_polygon(double lat, double lon, const Polygon& polygon) {
  bool inside = false;
  for (const auto& [a, b] : polygon.edges)
    inside ^=
        (a.lat > lat) != (b.lat > lat) && lon < a.lon + (lat - a.lat) / (b.lat - a.lat) * (b.lon - a.lon);
  return inside;
}

}  // namespace

void add_geography_functions(Library& library) {
  library.add<distance_m>("distance_m");
  library.add<in_polygon>("in_polygon");
}

}  // namespace weir::expr
