#include "power/frequency_cap.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "base/file.h"
#include "base/log.h"
#include "power/sysfs.h"

namespace weir::power {
namespace {

constexpr std::size_t kMostLevels = 9;
constexpr std::string_view kNoteVersion = "weir-cpufreq-1";

std::string policies_folder(const std::string& sysfs) { return sysfs + "/devices/system/cpu/cpufreq"; }

std::string attribute(const std::string& sysfs, const std::string& policy, std::string_view name) {
  return fmt::format("{}/{}/{}", policies_folder(sysfs), policy, name);
}

// Evenly spaced among the frequencies that the driver lists, or over the range if it lists none.
std::vector<double> choose_levels(std::vector<std::int64_t> listed, std::int64_t least, std::int64_t most) {
  std::erase_if(listed, [&](std::int64_t khz) { return khz < least || khz > most; });
  std::ranges::sort(listed);
  std::vector<double> levels;
  for (std::size_t i = 0; i + 1 < kMostLevels; ++i) {
    const std::int64_t spaced =
        least + (most - least) * static_cast<std::int64_t>(i) / std::int64_t{kMostLevels - 1};
    levels.push_back(
        static_cast<double>(listed.empty() ? spaced : listed[i * (listed.size() - 1) / (kMostLevels - 1)]) /
        1e6);
  }
  levels.push_back(static_cast<double>(most) / 1e6);
  levels.erase(std::unique(levels.begin(), levels.end()), levels.end());
  return levels;
}

}  // namespace

Result<std::unique_ptr<FrequencyCap>> FrequencyCap::open(const std::string& sysfs, const std::string& note) {
  WEIR_TRY(restore(sysfs, note));
  std::vector<Policy> policies;
  std::string limits = fmt::format("{}\n", kNoteVersion);
  for (const std::string& name : numbered_entries(policies_folder(sysfs), "policy")) {
    const std::string cap = attribute(sysfs, name, "scaling_max_freq");
    const Result<std::int64_t> least = read_number(attribute(sysfs, name, "scaling_min_freq")),
                               most = read_number(cap);
    if (!least || !most || *least <= 0 || *least > *most) continue;  // Its CPUs are offline.
    if (access(cap.c_str(), W_OK) != 0) return fail_on_file("write", cap);
    policies.push_back({name, *least, *most});
    limits += fmt::format("{} {}\n", name, *most);
  }
  if (policies.empty()) return fail("'{}' has no cpufreq policy", policies_folder(sysfs));
  WEIR_TRY(replace_file(note, limits, 0600));
  return std::unique_ptr<FrequencyCap>(new FrequencyCap(sysfs, note, std::move(policies)));
}

FrequencyCap::FrequencyCap(std::string sysfs, std::string note, std::vector<Policy> policies)
    : sysfs_(std::move(sysfs)), note_(std::move(note)), policies_(std::move(policies)) {
  const Policy& fastest = *std::ranges::max_element(policies_, {}, &Policy::most_khz);
  const auto listed = read_numbers(attribute(sysfs_, fastest.name, "scaling_available_frequencies"));
  levels_ = choose_levels(listed.value_or(std::vector<std::int64_t>()), fastest.least_khz, fastest.most_khz);
  frequency_ = levels_.back();
}

FrequencyCap::~FrequencyCap() {
  if (const Result<> restored = restore(sysfs_, note_); !restored)
    log::error("the CPU frequency was not restored: {}", restored.error().message);
}

Result<> FrequencyCap::restore(const std::string& sysfs, const std::string& note) {
  if (!file_exists(note)) return {};
  std::istringstream limits(WEIR_TRY(read_file(note)));
  std::string name;
  if (!(limits >> name) || name != kNoteVersion) return fail("'{}' is not a note of CPU frequencies", note);
  const std::vector<std::string> present = numbered_entries(policies_folder(sysfs), "policy");
  Result<> outcome;
  for (std::int64_t khz = 0; limits >> name >> khz;) {
    if (!std::ranges::binary_search(present, name)) continue;
    if (Result<> written = write_number(attribute(sysfs, name, "scaling_max_freq"), khz); !written)
      outcome = written;
  }
  if (outcome && unlink(note.c_str()) != 0) return fail_on_file("remove", note);
  return outcome;
}

Result<> FrequencyCap::set(double frequency) {
  if (frequency == frequency_) return {};
  for (const Policy& policy : policies_) {
    const std::int64_t khz = std::llround(static_cast<double>(policy.most_khz) * frequency / levels_.back());
    WEIR_TRY(write_number(attribute(sysfs_, policy.name, "scaling_max_freq"),
                          std::clamp(khz, policy.least_khz, policy.most_khz)));
  }
  frequency_ = frequency;
  return {};
}

}  // namespace weir::power
