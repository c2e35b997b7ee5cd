#pragma once

#include "base/metrics.h"
#include "broker/local.h"
#include "mesh/network.h"

namespace weir::mesh {

// Makes the cluster's brokers act as one: it tells the others what this node subscribes to, sends each of
// them what it wants, and takes in what they send. Any thread may ask it how that goes.
class Exchange {
 public:
  // Counts are of messages, since this node started.
  struct Peer {
    std::string name;
    std::uint64_t filters = 0;
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    std::uint64_t queued = 0;  // On this node, for that one.
    std::uint64_t queued_bytes = 0;
    std::uint64_t dropped = 0;
  };

  static Result<std::unique_ptr<Exchange>> open(Network& network, broker::LocalBroker& broker);
  // For a node that has left its cluster.
  static void erase_queues(broker::LocalBroker& broker);
  virtual ~Exchange() = default;

  // Whether it can take messages from every member, and send them.
  virtual bool ready() const = 0;
  virtual std::vector<Peer> peers() const = 0;
  void write_metrics(MetricsWriter& out) const;
};

}  // namespace weir::mesh
