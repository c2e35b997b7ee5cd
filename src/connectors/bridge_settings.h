#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"
#include "net/tls_context.h"
#include "net/url.h"

namespace weir::connectors {

struct BridgeSettings {
  std::string name;
  net::Url url;
  net::TlsFiles tls;
  std::string client_id;  // Empty: made at first start, and kept.
  std::string username;
  std::string password;
  bool mqtt5 = true;
  bool store_qos0 = true;  // Queue QoS 0 messages on disk too, and send them at QoS 1.

  // A topic T that matches one of these is `local_prefix` + T here and `remote_prefix` + T there.
  std::vector<std::string> out;
  std::vector<std::string> in;
  std::string local_prefix;
  std::string remote_prefix;

  Micros keep_alive = 30 * kSecond;
  Micros max_backoff = 30 * kSecond;
  std::uint16_t max_in_flight = 1000;
  std::uint64_t packet_size = 256 << 20;  // The largest that the far side takes, if it cannot say so itself.

  bool operator==(const BridgeSettings&) const = default;
};

}  // namespace weir::connectors
