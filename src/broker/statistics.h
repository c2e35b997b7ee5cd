#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/time.h"
#include "broker/channel_settings.h"

namespace weir::broker {

struct ChannelStatistics {
  static constexpr std::array<Micros, 14> kLatencyBounds = {100,     250,     500,         1000,   2500,
                                                            5000,    10'000,  20'000,      50'000, 100'000,
                                                            250'000, kSecond, 5 * kSecond, kMinute};

  void count_delivery(Micros latency, std::uint64_t count = 1) {
    std::size_t bucket = 0;
    while (bucket < kLatencyBounds.size() && latency > kLatencyBounds[bucket]) ++bucket;
    latencies[bucket] += count;
    total_latency += static_cast<double>(std::max<Micros>(latency, 0)) * static_cast<double>(count);
    delivered += count;
    if (latency > settings.deadline) late += count;
  }

  double failure_rate() const {
    const std::uint64_t all = delivered + refused + dropped;
    return all == 0 ? 0 : static_cast<double>(late + refused + dropped) / static_cast<double>(all);
  }

  ChannelSettings settings;
  std::uint64_t delivered = 0;  // Once for each subscriber or bridge.
  std::uint64_t late = 0;       // Of those.
  std::uint64_t refused = 0;    // Messages, by overloaded matching or a full queue.
  std::uint64_t dropped = 0;    // From a full queue.
  std::uint64_t scheduled = 0;  // Messages that went through the matching threads.
  std::array<std::uint64_t, kLatencyBounds.size() + 1> latencies{};  // The last has no bound.
  double total_latency = 0;
};

struct Statistics {
  // Totals since the start.
  std::uint64_t connections_accepted = 0;
  std::uint64_t connections_refused = 0;
  std::uint64_t protocol_errors = 0;
  std::uint64_t sessions_expired = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t packets_received = 0;
  std::uint64_t packets_sent = 0;
  std::uint64_t messages_received = 0;
  std::uint64_t messages_sent = 0;
  std::uint64_t messages_denied = 0;     // By an ACL, or for a reserved topic.
  std::uint64_t messages_refused = 0;    // For want of room; the publisher was told.
  std::uint64_t messages_expired = 0;    // In a queue.
  std::uint64_t messages_spilled = 0;    // Queued on disk only.
  std::uint64_t dropped_qos0 = 0;        // For a subscriber that was too far behind.
  std::uint64_t dropped_at_cap = 0;      // QoS 1 and 2, from a queue at its cap.
  std::uint64_t dropped_too_large = 0;   // Over a subscriber's Maximum Packet Size.
  std::uint64_t dropped_denied = 0;      // Queued, and then forbidden by a new ACL or user.
  std::uint64_t dropped_unreadable = 0;  // Damaged on disk.
  std::uint64_t publishers_paused = 0;
  std::uint64_t input_evictions = 0;
  std::uint64_t commits = 0;
  std::uint64_t commit_failures = 0;

  // Levels now.
  std::uint64_t clients_connected = 0;
  std::uint64_t clients_maximum = 0;
  std::uint64_t sessions = 0;
  std::uint64_t subscriptions = 0;
  std::uint64_t subscription_bytes = 0;
  std::uint64_t will_bytes = 0;
  std::uint64_t input_bytes = 0;
  std::uint64_t retained_messages = 0;
  std::uint64_t retained_bytes = 0;
  std::uint64_t queued_messages = 0;
  std::uint64_t queued_bytes = 0;
  std::uint64_t queue_memory_bytes = 0;
  std::uint64_t store_bytes = 0;
  std::uint64_t store_full = 0;  // 1 while new durable messages are refused.

  std::vector<ChannelStatistics> channels;  // The default comes first.
};

// A client's session, connected or not, or a local consumer.
struct SessionInfo {
  std::string client_id;  // Or the consumer's name.
  std::string username;
  std::string address;  // Empty unless a client is connected.
  bool local = false;
  bool connected = false;
  bool persistent = false;
  int protocol_version = 0;  // 3, 4 (which is 3.1.1) or 5 while a client is connected.
  Timestamp since = 0;       // When it last connected or disconnected.
  std::uint64_t subscriptions = 0;
  std::uint64_t queued_messages = 0;
  std::uint64_t queued_bytes = 0;
  std::uint64_t in_flight = 0;
  std::uint64_t dropped = 0;
};

}  // namespace weir::broker
