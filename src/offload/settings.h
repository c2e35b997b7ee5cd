#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weir::offload {

// [offload]
struct Settings {
  std::vector<std::string> interfaces;  // Attached at each start.
  std::vector<std::string> instances;   // IP addresses with ports. Without any, instances are threads.
  std::string switch_host;              // The IP address that a P4 switch sends its messages from.
  std::uint64_t max_streams = 524'288;

  bool operator==(const Settings&) const = default;
};

}  // namespace weir::offload
