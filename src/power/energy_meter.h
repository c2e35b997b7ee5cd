#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"

namespace weir::power {

// Reads the processor packages' energy from RAPL, through the powercap class.
class EnergyMeter {
 public:
  // Fails where there is no RAPL, or no right to read it.
  static Result<EnergyMeter> open(const std::string& sysfs);

  // Since the last call. A counter wraps every few minutes at worst, so call it more often than that.
  Result<double> take_joules();

 private:
  struct Package {
    std::string counter;
    std::int64_t range = 0;  // In microjoules.
    std::int64_t last = 0;
  };
  std::vector<Package> packages_;
};

}  // namespace weir::power
