#include "server/rules/machine_power.h"

#include "base/log.h"

namespace weir::server {

MachinePower::MachinePower(const ElasticConfig& config, const std::string& data_folder)
    : meter_(power::EnergyMeter::open(config.sysfs)) {
  const std::string note = data_folder + "/cpufreq";
  if (const Result<> restored = power::FrequencyCap::restore(config.sysfs, note); !restored)
    log::error("the CPU frequency from before the last stop was not restored: {}", restored.error().message);
  if (!config.lat_power) return;
  auto cap = config.control_frequency ? power::FrequencyCap::open(config.sysfs, note)
                                      : fail("[elastic] does not set control_frequency = true");
  if (cap) {
    cap_ = std::move(*cap);
  } else {
    log::warning("lat-power will choose replicas only, as lat-node does: {}", cap.error().message);
  }
}

std::vector<elastic::PowerState> MachinePower::states() const {
  return elastic::modelled_states(cap_ ? cap_->levels() : std::vector{1.0});
}

std::optional<double> MachinePower::frequency() const {
  return cap_ ? std::optional(cap_->frequency()) : std::nullopt;
}

void MachinePower::set_frequency(double frequency) {
  if (!cap_) return;
  if (const Result<> set = cap_->set(frequency > 0 ? frequency : cap_->levels().back()); !set)
    log::error("the CPU frequency was not changed: {}", set.error().message);
}

void MachinePower::measure(double seconds, int cores) {
  modelled_ = cores * elastic::relative_power(states(), frequency().value_or(1.0));
  if (!meter_) return;
  const Result<double> joules = meter_->take_joules();
  watts_ = joules && seconds > 0 ? std::optional(*joules / seconds) : std::nullopt;
}

}  // namespace weir::server
