#pragma once

#include <string_view>
#include <vector>

namespace weir::elastic {

// The coming rates and their spread. All are square roots of rates, where the noise of a count is the same at
// every level.
struct Forecast {
  std::vector<double> roots;             // Expected, for each step of the horizon.
  double margin = 1;                     // How far one step may exceed what was expected just before it.
  double wander = 0;                     // The standard deviation of the lasting shift that each step adds.
  std::string_view method = "none yet";  // Behind the next step's rate.

  double rate() const { return roots[0] * roots[0]; }
  double upper_rate() const { return (roots[0] + margin) * (roots[0] + margin); }
};

}  // namespace weir::elastic
