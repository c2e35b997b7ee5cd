#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"
#include "broker/channel_settings.h"

namespace weir::broker {

struct Settings {
  std::uint64_t packet_bytes = 16 << 20;
  std::uint64_t queue_bytes = 1 << 30;  // Of each session, in memory and on disk together.
  std::uint64_t store_bytes = std::uint64_t{16} << 30;
  std::uint64_t retained_bytes = 1 << 30;
  // Each of these is for all clients together.
  std::uint64_t total_subscription_bytes = std::uint64_t{2} << 30;
  std::uint64_t will_bytes = 256 << 20;
  std::uint64_t input_bytes = 512 << 20;  // Received, and not yet a whole packet that has been handled.
  std::uint64_t connections = 100'000;
  std::uint64_t sessions = 1'000'000;
  Micros max_keep_alive = 0;  // Imposed on MQTT 5 clients; 0 leaves it to them.
  std::vector<std::string> refused_filters;
  std::vector<ChannelSettings> channels;
  bool clustered = false;  // Fixed at the start.

  std::uint64_t queue_memory_bytes = 8 << 20;          // Of each session, before it spills.
  std::uint64_t total_queue_memory_bytes = 256 << 20;  // Past this, sessions spill almost at once.
  std::uint64_t backlog_bytes = 32 << 20;              // Waiting for the disk, before publishers are paused.
  std::uint64_t subscription_bytes = 32 << 20;         // Of each client's filters, by filter_cost().
  Micros connect_timeout = 10 * kSecond;
  Micros write_timeout = 2 * kMinute;  // For a client that reads nothing.
};

inline constexpr std::uint16_t kReceiveMaximum = 1024;  // In flight, in each direction.
inline constexpr std::size_t kMaxConnectBytes = 256 << 10;
// Messages beyond this much unwritten output stay in their queues, where they can still be ordered.
inline constexpr std::size_t kOutboxBytes = 256 << 10;
// The same, and the limit on what the kernel has yet to send, for a slow client that gets urgent messages.
inline constexpr std::size_t kShortOutputBytes = 8 << 10;

}  // namespace weir::broker
