#include "elastic/settings.h"

#include <algorithm>
#include <array>

namespace weir::elastic {

std::vector<PowerState> modelled_states(std::span<const double> frequencies) {
  constexpr double kLowestVoltage = 0.8, kHighestVoltage = 1.1;
  std::vector<PowerState> states;
  for (const double frequency : frequencies) {
    const double range = frequencies.back() - frequencies.front();
    const double position = range > 0 ? (frequency - frequencies.front()) / range : 1;
    states.push_back({frequency, kLowestVoltage + position * (kHighestVoltage - kLowestVoltage)});
  }
  return states;
}

double relative_power(std::span<const PowerState> states, double frequency) {
  return std::ranges::find(states, frequency, &PowerState::frequency)->power() / states.back().power();
}

std::vector<PowerState> reference_states() {
  return modelled_states(std::array{1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 2.0});
}

}  // namespace weir::elastic
