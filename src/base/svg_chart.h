#pragma once

#include <span>
#include <string>
#include <vector>

namespace weir {

struct ChartPoint {
  double x = 0;
  double y = 0;
};

// Points are in order of x. One that is not finite, or not positive on a log axis, leaves a gap.
struct ChartSeries {
  std::string name;
  std::vector<ChartPoint> points;
  bool dashed = false;
};

struct ChartPanel {
  std::string y_label;
  std::vector<ChartSeries> series;
  bool log_y = false;  // A linear axis always includes zero.
};

// A line chart as an SVG document. Panels are stacked over one x axis, and a name keeps its colour in all.
std::string svg_chart(const std::string& title, const std::string& x_label,
                      std::span<const ChartPanel> panels);

}  // namespace weir
