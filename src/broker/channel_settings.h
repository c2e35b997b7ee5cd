#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"

namespace weir::broker {

// What a full queue does with one more message.
enum class Overflow : std::uint8_t { kOldest, kRefuse, kLatest };

struct ChannelSettings {
  std::string name = "default";
  std::vector<std::string> topics;
  Micros deadline = kNever;
  Overflow overflow = Overflow::kOldest;
};

inline constexpr std::size_t kMaxChannels = 32;
inline constexpr std::size_t kMaxChannelTopics = 256;

}  // namespace weir::broker
