#include "power/energy_meter.h"

#include <utility>

#include "base/file.h"
#include "power/sysfs.h"

namespace weir::power {

Result<EnergyMeter> EnergyMeter::open(const std::string& sysfs) {
  const std::string folder = sysfs + "/class/powercap/";
  EnergyMeter meter;
  // A package's subzones (intel-rapl:0:0) are within it, and the zone "psys" is around it.
  for (const std::string& name : numbered_entries(folder, "intel-rapl:")) {
    const std::string zone = folder + name;
    if (!WEIR_TRY(read_file(zone + "/name")).starts_with("package")) continue;
    const std::int64_t range = WEIR_TRY(read_number(zone + "/max_energy_range_uj"));
    const std::int64_t now = WEIR_TRY(read_number(zone + "/energy_uj"));
    meter.packages_.push_back({zone + "/energy_uj", range, now});
  }
  if (meter.packages_.empty()) return fail("'{}' has no RAPL package", folder);
  return meter;
}

Result<double> EnergyMeter::take_joules() {
  std::int64_t microjoules = 0;
  for (Package& package : packages_) {
    const std::int64_t now = WEIR_TRY(read_number(package.counter));
    const std::int64_t rise = now - std::exchange(package.last, now);
    microjoules += rise >= 0 ? rise : rise + package.range;
  }
  return static_cast<double>(microjoules) / 1e6;
}

}  // namespace weir::power
