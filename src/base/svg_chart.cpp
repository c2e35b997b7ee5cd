#include "base/svg_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace weir {
namespace {

constexpr double kLeft = 70, kRight = 760, kWidth = 930, kTop = 44, kPanelHeight = 170, kPanelGap = 34;
// Okabe and Ito's palette, which colour-blind readers can tell apart.
constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};

std::string escape(const std::string& text) {
  std::string escaped;
  for (const char c : text) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      default: escaped += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return escaped;
}

std::string label(double x, double y, const char* anchor, const std::string& text,
                  const std::string& more = {}) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}' {}>{}</text>\n", x, y, anchor, more,
                     escape(text));
}

std::string stroke(const std::string& path, const char* colour, bool dashed = false) {
  return fmt::format("<path d='{}' fill='none' stroke='{}' stroke-width='1.3' stroke-linecap='round'{}/>\n",
                     path, colour, dashed ? " stroke-dasharray='5 4'" : "");
}

struct Axis {
  double low = std::numeric_limits<double>::infinity();
  double high = -low;

  void include(double value) {
    if (!std::isfinite(value)) return;
    low = std::min(low, value);
    high = std::max(high, value);
  }
  void ensure_extent() {
    if (low > high) low = high = 0;
    if (low == high) high = low + std::max(1.0, std::abs(low));
  }
  double tick_step() const {
    const double rough = (high - low) / 6;
    const double decade = std::pow(10, std::floor(std::log10(rough)));
    for (const double factor : {1, 2, 5})
      if (factor * decade >= rough) return factor * decade;
    return 10 * decade;
  }
  std::vector<double> ticks(double step) const {
    std::vector<double> values;
    const double first = std::ceil(low / step - 1e-9);
    for (int i = 0; i < 12 && (first + i - 1e-9) * step <= high; ++i) values.push_back((first + i) * step);
    return values;
  }
  double place(double value, double from, double to) const {
    return from + (value - low) / (high - low) * (to - from);
  }
};

class Drawing {
 public:
  explicit Drawing(std::span<const ChartPanel> panels) {
    for (const ChartPanel& panel : panels)
      for (const ChartSeries& series : panel.series)
        for (const ChartPoint& point : series.points) x_.include(point.x);
    x_.ensure_extent();
  }

  std::string panel(const ChartPanel& panel, double top) {
    const auto height_of = [&](const ChartPoint& point) {
      return panel.log_y ? std::log10(point.y) : point.y;
    };
    Axis y;
    if (!panel.log_y) y.include(0);
    for (const ChartSeries& series : panel.series)
      for (const ChartPoint& point : series.points) y.include(height_of(point));
    y.ensure_extent();
    const double step = panel.log_y ? std::ceil(y.tick_step()) : y.tick_step();
    y = {std::floor(y.low / step) * step, std::ceil(y.high / step) * step};

    std::string svg = grid(panel, y, step, top);
    double legend = top + 8;
    for (const ChartSeries& series : panel.series) {
      std::string path;
      bool joined = false;
      for (const ChartPoint& point : series.points) {
        const double across = x_.place(point.x, kLeft, kRight);
        const double down = y.place(height_of(point), top + kPanelHeight, top);
        const bool drawn = std::isfinite(across) && std::isfinite(down);
        if (drawn)
          path += fmt::format("{}{:.1f} {:.1f}{}", joined ? 'L' : 'M', across, down, joined ? "" : "h0");
        joined = drawn;
      }
      path += fmt::format("M{} {}h22", kRight + 12, legend);
      svg += stroke(path, colour_of(series.name), series.dashed) +
             label(kRight + 40, legend + 4, "start", series.name);
      legend += 18;
    }
    return svg;
  }

 private:
  std::string grid(const ChartPanel& panel, const Axis& y, double step, double top) const {
    const double bottom = top + kPanelHeight;
    std::string svg = label(-(top + bottom) / 2, 16, "middle", panel.y_label, "transform='rotate(-90)'");
    std::string lines;
    for (const double tick : y.ticks(step)) {
      const double down = y.place(tick, bottom, top);
      lines += fmt::format("M{} {:.1f}H{}", kLeft, down, kRight);
      svg += label(kLeft - 6, down + 4, "end", fmt::format("{:g}", panel.log_y ? std::pow(10, tick) : tick));
    }
    for (const double tick : x_.ticks(x_.tick_step())) {
      const double across = x_.place(tick, kLeft, kRight);
      lines += fmt::format("M{:.1f} {}V{}", across, top, bottom);
      svg += label(across, bottom + 15, "middle", fmt::format("{:g}", tick));
    }
    return stroke(lines, "#e4e4e4") + svg;
  }

  const char* colour_of(const std::string& name) {
    const auto index =
        static_cast<std::size_t>(std::find(names_.begin(), names_.end(), name) - names_.begin());
    if (index == names_.size()) names_.push_back(name);
    return kColours[index % kColours.size()];
  }

  Axis x_;
  std::vector<std::string> names_;
};

}  // namespace

std::string svg_chart(const std::string& title, const std::string& x_label,
                      std::span<const ChartPanel> panels) {
  Drawing drawing(panels);
  std::string body = label(kLeft, 24, "start", title, "font-size='15'");
  double top = kTop;
  for (const ChartPanel& panel : panels) {
    body += drawing.panel(panel, top);
    top += kPanelHeight + kPanelGap;
  }
  body += label((kLeft + kRight) / 2, top, "middle", x_label);
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {} {}' font-family='sans-serif' font-size='12'>\n"
      "<rect width='100%' height='100%' fill='white'/>\n{}</svg>\n",
      kWidth, top + 14, body);
}

}  // namespace weir
