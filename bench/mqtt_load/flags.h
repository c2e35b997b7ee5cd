#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <optional>
#include <string>

#include "mqtt/protocol.h"

namespace weir::load {

// The table in flags.cpp says what each means.
struct Flags {
  sockaddr_in broker{};
  mqtt::Version version{};
  std::int64_t pubs, subs, idle, qos, size, count, rate, window, inflight, urgent_hz, read_rate, expect,
      quiet, timeout, pid;
  std::string topic, filter, session;
};

// Nothing if help was asked for, and printed. Throws std::runtime_error on bad usage.
std::optional<Flags> parse_flags(int argc, char** argv);

}  // namespace weir::load
