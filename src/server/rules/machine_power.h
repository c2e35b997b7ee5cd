#pragma once

#include <optional>

#include "elastic/settings.h"
#include "power/energy_meter.h"
#include "power/frequency_cap.h"
#include "server/config.h"

namespace weir::server {

// What this machine offers of frequency control and power readings. What it lacks is logged, and done
// without.
class MachinePower {
 public:
  MachinePower(const ElasticConfig& config, const std::string& data_folder);

  // One state, if the frequency is not Weir's to choose.
  std::vector<elastic::PowerState> states() const;
  std::optional<double> frequency() const;
  // Zero lifts the cap.
  void set_frequency(double frequency);

  // Ends a step in which `cores` were in use.
  void measure(double seconds, int cores);
  std::optional<double> watts() const { return watts_; }  // From RAPL.
  double modelled() const { return modelled_; }           // In cores at the highest frequency.

 private:
  std::unique_ptr<power::FrequencyCap> cap_;
  Result<power::EnergyMeter> meter_;
  std::optional<double> watts_;
  double modelled_ = 0;
};

}  // namespace weir::server
