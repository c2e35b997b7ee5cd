#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace weir::elastic {

enum class Strategy : std::uint8_t {
  kLatNode,   // The fewest cores, at the highest frequency.
  kLatPower,  // The least power, by cores and frequency together.
};

struct PowerState {
  double frequency = 0;
  double voltage = 0;

  // Dynamic power, in arbitrary units.
  double power() const { return frequency * voltage * voltage; }
};

// Ascending `frequencies` on the model's curve: 0.8 V at the lowest, rising in a line to 1.1 V at the
// highest.
std::vector<PowerState> modelled_states(std::span<const double> frequencies);
// 1.2 to 2.0 GHz in steps of 0.1.
std::vector<PowerState> reference_states();

// The power of a core at one of the states' frequencies, against one at the highest.
double relative_power(std::span<const PowerState> states, double frequency);

struct Settings {
  double target = 0;  // For the mean latency of a step.
  int max_replicas = 1;
  Strategy strategy = Strategy::kLatNode;
  std::vector<PowerState> states = reference_states();  // Slowest first.

  int horizon = 44;  // In steps.
  // What a change of replicas must save to be worth making, in steps of one core at the lowest frequency
  // in use. Nothing is ever given back if this exceeds what the horizon can save.
  double switching_cost = 36;
};

}  // namespace weir::elastic
