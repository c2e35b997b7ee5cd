#include "cli/demo/plant.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace weir::cli {

const std::string_view Plant::kRules = R"(CREATE STREAM readings AS
  SELECT * FROM topic('plant/{line}/{device}', time => ts, lateness => '200ms');

CREATE RULE per_line AS
  SELECT line, window_end, count(*) AS n, round(avg(temp), 1) AS mean, max(temp) AS peak
  FROM readings GROUP BY line, tumble('2s')
  INTO topic('results/stats/{line}');

CREATE RULE too_hot AS
  SELECT device, alarm, event_time, temp FROM readings
  ALARM BY device WHEN temp > 90 FOR '2s' CLEAR WHEN temp < 85
  INTO topic('results/too_hot/{device}', qos => 1);

CREATE RULE gone_quiet AS
  SELECT device, alarm, event_time FROM readings
  ALARM BY device WHEN SILENT FOR '3s'
  INTO topic('results/quiet/{device}', qos => 1);
)";

std::vector<Plant::Reading> Plant::step(Timestamp now) {
  constexpr Micros kCycle = 30 * kSecond;
  const double second = static_cast<double>(elapsed_ % kCycle) / kSecond;
  elapsed_ += kPeriod;
  std::vector<Reading> readings;
  const auto report = [&](std::string_view place, double temp) {
    temp += std::normal_distribution(0.0, 0.4)(noise_);
    readings.push_back({fmt::format("plant/{}", place),
                        fmt::format(R"({{"ts":{},"temp":{:.1f}}})", now / kMillisecond, temp)});
  };
  report("north/pump1", 62);
  report("north/oven", 80 + std::clamp(25 - 5 * std::abs(second - 5.5), 0.0, 16.0));
  report("south/press", 48);
  if (second < 4 || second > 12) report("south/chiller", 7);
  return readings;
}

}  // namespace weir::cli
