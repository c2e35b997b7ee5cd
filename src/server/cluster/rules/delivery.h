#pragma once

#include "cluster/instance.h"
#include "server/rules/rule_outputs.h"

namespace weir::server {

// Where a node's deliveries put a rule's output.
struct Destinations {
  broker::LocalBroker& broker;
  connectors::Outbox& outbox;
  std::function<Result<>(const plan::Sink& sink, std::string_view target)> check_target;
  // The shared subscriptions that this node serves for the whole cluster, as Commit::Forwarded takes them.
  std::function<std::string()> shares;
};

struct DeliveryOrder {
  cluster::DeliverySpec spec;
  Timestamp wanted_since = 0;
};

// Pulls a rule's output for this node's subscribers, and at its home for its files and webhooks. Each commit
// to the broker holds the cursors too, so nothing is missed or repeated.
std::unique_ptr<cluster::Job<DeliveryOrder>> start_delivery(cluster::Context& context,
                                                            const Destinations& destinations,
                                                            DeliveryOrder order);

// The deployments that this node has cursors for.
Result<std::set<std::string>> stored_deliveries(broker::LocalBroker& broker);
void forget_delivery(broker::LocalBroker& broker, const std::string& deployment);

}  // namespace weir::server
