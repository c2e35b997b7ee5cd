#include "probe/report.h"

#include <algorithm>
#include <numeric>

#include "base/svg_chart.h"
#include "data/json_object.h"

namespace weir::probe {
namespace {

constexpr Nanos kFirstEdge = 100;
constexpr std::uint64_t kBarWidth = 40;

double micros(Nanos nanos) { return static_cast<double>(nanos) / 1000; }

double percent(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole);
}

// Edges are the same in every run, so that histograms can be compared: 1, 1.5, 2, 3, 5, 7, 10 and so on.
Nanos edge_after(Nanos edge) {
  Nanos tenth = kFirstEdge / 10;
  while (tenth * 100 <= edge) tenth *= 10;
  for (const Nanos step : {10, 15, 20, 30, 50, 70}) {
    if (tenth * step > edge) return tenth * step;
  }
  return tenth * 100;
}

}  // namespace

Report::Report(Outcome outcome, std::optional<Nanos> calibration)
    : outcome_(std::move(outcome)), calibration_(calibration) {
  for (Nanos& latency : outcome_.latencies) latency = std::max<Nanos>(0, latency - calibration.value_or(0));
  fill_bins();
}

void Report::fill_bins() {
  Bin bin{0, kFirstEdge};
  for (const Nanos latency : outcome_.latencies) {
    while (latency >= bin.to) {
      if (bin.count > 0 || !bins_.empty()) bins_.push_back(bin);
      bin = {bin.to, edge_after(bin.to)};
    }
    ++bin.count;
  }
  if (bin.count > 0) bins_.push_back(bin);
}

std::vector<Report::Figure> Report::figures() const {
  const std::vector<Nanos>& all = outcome_.latencies;
  if (all.empty()) return {};
  const double mean = std::accumulate(all.begin(), all.end(), 0.0) / static_cast<double>(all.size());
  return {{"min", micros(all.front())},
          {"median", micros(outcome_.quantile(0.5))},
          {"mean", micros(std::llround(mean))},
          {"p90", micros(outcome_.quantile(0.9))},
          {"p99", micros(outcome_.quantile(0.99))},
          {"p999", micros(outcome_.quantile(0.999))},
          {"max", micros(all.back())}};
}

double Report::per_second() const {
  if (outcome_.sent < 2 || outcome_.sending_time <= 0) return 0;
  return std::round(static_cast<double>(outcome_.sent - 1) * 1e9 /
                    static_cast<double>(outcome_.sending_time));
}

std::string Report::table() const {
  std::string text;
  const auto line = [&](std::string_view name, const auto& value, std::string_view note = {}) {
    text += fmt::format("{:<12}{:>12}{}{}\n", name, value, note.empty() ? "" : "  ", note);
  };
  line("sent", outcome_.sent,
       fmt::format("{:.0f} a second, at most {:.0f} µs late", per_second(), micros(outcome_.most_behind)));
  line("received", outcome_.received);
  line("lost", lost(), fmt::format("{:.3f}%", percent(lost(), outcome_.sent)));
  line("copies", outcome_.copies);
  line("duplicates", outcome_.duplicates);
  line("reordered", outcome_.reordered, fmt::format("{:.3f}%", percent(outcome_.reordered, outcome_.copies)));
  if (outcome_.foreign > 0) line("foreign", outcome_.foreign);
  if (outcome_.overflowed > 0) line("overflowed", outcome_.overflowed, "in the probe's own sockets");
  if (bins_.empty()) return text;

  text += fmt::format(
      "\nLatency in µs, by {} stamps, {}\n", outcome_.by_hardware ? "hardware" : "software",
      calibration_ ? fmt::format("less a calibration of {:.2f}", micros(*calibration_)) : "not calibrated");
  for (const Figure& figure : figures()) line(figure.name, fmt::format("{:.2f}", figure.micros));
  text += fmt::format("\n{:>10}{:>10}{:>10}\n", "from", "to", "copies");
  const std::uint64_t most = std::ranges::max(bins_, {}, &Bin::count).count;
  for (const Bin& bin : bins_) {
    text += fmt::format("{:>10}{:>10}{:>10}", micros(bin.from), micros(bin.to), bin.count);
    if (bin.count > 0) text.append("  ").append((bin.count * kBarWidth + most - 1) / most, '#');
    text += '\n';
  }
  return text;
}

std::string Report::json() const {
  JsonObject latency;
  for (const Figure& figure : figures()) latency.add(figure.name, Value::real(figure.micros));
  std::vector<std::string> histogram;
  histogram.reserve(bins_.size());
  for (const Bin& bin : bins_) {
    histogram.push_back(JsonObject()
                            .add("from_us", Value::real(micros(bin.from)))
                            .add("to_us", Value::real(micros(bin.to)))
                            .add("count", bin.count)
                            .take());
  }
  return JsonObject()
             .add("sent", outcome_.sent)
             .add("received", outcome_.received)
             .add("lost", lost())
             .add("copies", outcome_.copies)
             .add("duplicates", outcome_.duplicates)
             .add("reordered", outcome_.reordered)
             .add("foreign", outcome_.foreign)
             .add("overflowed", outcome_.overflowed)
             .add("rate", std::llround(per_second()))
             .add("most_behind_us", Value::real(micros(outcome_.most_behind)))
             .add("stamps", outcome_.by_hardware ? "hardware" : "software")
             .add("calibration_us", calibration_ ? Value::real(micros(*calibration_)) : Value())
             .add_json("latency_us", bins_.empty() ? "null" : latency.take())
             .add_array("histogram", histogram)
             .take() +
         '\n';
}

std::string Report::svg() const {
  // A few slow packets would squeeze the rest into one pixel, so the axis ends at the 99th percentile.
  constexpr int kSteps = 80;
  ChartSeries histogram{"copies"};
  ChartSeries slower{"copies"};
  const std::vector<Nanos>& all = outcome_.latencies;
  if (!all.empty()) {
    const Nanos width = outcome_.quantile(0.99) / kSteps + 1;
    const auto from = [&](Nanos edge) {
      return static_cast<std::uint64_t>(all.end() - std::ranges::lower_bound(all, edge));
    };
    for (Nanos edge = 0; edge < kSteps * width; edge += width) {
      const auto count = static_cast<double>(from(edge) - from(edge + width));
      histogram.points.insert(histogram.points.end(), {{micros(edge), count}, {micros(edge + width), count}});
      slower.points.push_back({micros(edge), percent(from(edge), all.size())});
    }
  }
  const ChartPanel panels[] = {{"Copies", {histogram}}, {"% at least this slow", {slower}, true}};
  return svg_chart(fmt::format("{} sent, {} lost, {} reordered", outcome_.sent, lost(), outcome_.reordered),
                   "Latency in µs, up to the 99th percentile", panels);
}

}  // namespace weir::probe
