#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "broker/local.h"
#include "connectors/bridge_settings.h"

namespace weir {
class MetricsWriter;
}

namespace weir::connectors {

// Counts are of messages, and since the server started, but for what is queued.
struct BridgeStatus {
  std::string name;
  std::string url;
  bool connected = false;
  std::string error;  // Why it is not connected, or which subscription was refused.
  std::uint64_t connections = 0;
  std::uint64_t queued = 0;
  std::uint64_t queued_bytes = 0;
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
  std::uint64_t refused = 0;  // Outgoing ones that the far side will never take.
  std::uint64_t dropped = 0;  // For lack of room, in either direction.
};

class Bridge;

// A server's store-and-forward bridges. Destroy it before the broker.
class Bridges {
 public:
  // Their queues collect from here on, so call it before any client can connect. `packet_size` is the largest
  // packet to take from a far side.
  static Result<std::unique_ptr<Bridges>> open(broker::LocalBroker& broker,
                                               const std::vector<BridgeSettings>& all,
                                               std::uint64_t packet_size);
  ~Bridges();

  // Connects, and so starts to publish: call it once every other consumer is open.
  void start();

  // From any thread.
  std::vector<BridgeStatus> status() const;
  void write_metrics(MetricsWriter& out) const;

 private:
  Bridges();

  std::vector<std::unique_ptr<Bridge>> bridges_;
};

}  // namespace weir::connectors
