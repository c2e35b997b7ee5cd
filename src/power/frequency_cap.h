#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"

namespace weir::power {

// Caps the whole machine's CPU frequency through cpufreq's scaling_max_freq, which every driver and governor
// honours. It stays within the limits that it found, and puts them back at its end.
class FrequencyCap {
 public:
  // `sysfs` is usually "/sys". The limits are noted in the file `note` before any is changed.
  static Result<std::unique_ptr<FrequencyCap>> open(const std::string& sysfs, const std::string& note);
  // Puts back the limits in a note that a crash has left, and removes it. Does nothing if there is none.
  static Result<> restore(const std::string& sysfs, const std::string& note);
  ~FrequencyCap();

  // In GHz, ascending. They are the fastest cores'; slower kinds are capped in proportion.
  const std::vector<double>& levels() const { return levels_; }
  double frequency() const { return frequency_; }
  Result<> set(double frequency);

 private:
  struct Policy {
    std::string name;
    std::int64_t least_khz = 0;
    std::int64_t most_khz = 0;
  };
  FrequencyCap(std::string sysfs, std::string note, std::vector<Policy> policies);

  std::string sysfs_;
  std::string note_;
  std::vector<Policy> policies_;
  std::vector<double> levels_;
  double frequency_ = 0;
};

}  // namespace weir::power
