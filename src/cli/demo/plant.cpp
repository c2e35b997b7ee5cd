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
  const Micros moment = elapsed_ % kCycle;
  const double second = static_cast<double>(moment) / kSecond;
  elapsed_ += kPeriod;
  std::vector<Reading> readings;
  const auto report = [&](std::string_view place, double temp, double vibration) {
    temp += std::normal_distribution(0.0, 0.4)(noise_);
    vibration += std::uniform_real_distribution(0.0, 0.5)(noise_);
    readings.push_back(
        {fmt::format("plant/{}", place), fmt::format(R"({{"ts":{},"temp":{:.1f},"vibration":{:.1f}}})",
                                                     now / kMillisecond, temp, vibration)});
  };
  report("north/pump1", 62, moment == 3 * kSecond ? 9 : 2);
  report("north/oven", 80 + std::clamp(std::min(8 * second, 4 * (22 - second)), 0.0, 16.0), 0);
  report("south/press", 48, 4);
  if (second < 2 || second > 16) report("south/chiller", 7, 1);
  if (moment % (10 * kSecond) == 4 * kSecond)
    readings.push_back({"grid/feeder2/trip", R"({"breaker":"open","cause":"overcurrent"})"});
  return readings;
}

}  // namespace weir::cli
