#pragma once

#include "broker/local.h"
#include "cluster/instance.h"

namespace weir::server {

using IngestJob = cluster::Job<std::vector<cluster::Reader>>;

// Appends to this node's ingest log what is published here and rules read, each message once. While NATS
// takes them, publishers are acknowledged only after that; otherwise the messages wait on this node's disk.
class Ingest {
 public:
  static Result<std::unique_ptr<Ingest>> start(cluster::Context& context, broker::LocalBroker& broker);
  ~Ingest();

  // The filters are in force on return.
  void follow(const cluster::Flowgraph& graph);
  cluster::WorkStatus status() const { return job_.status(); }
  // The messages that are not yet in the log.
  std::uint64_t backlog() const { return consumer_->info().queued_messages + taken_count_; }

 private:
  Ingest(cluster::Context& context, broker::LocalBroker& broker) : context_(context), broker_(broker) {}
  class Run;

  cluster::Context& context_;
  broker::LocalBroker& broker_;
  std::optional<std::vector<std::string>> filters_;
  std::vector<broker::Delivery> taken_;  // And not yet in the log. The broker hands out nothing twice.
  std::atomic<std::size_t> taken_count_ = 0;
  IngestJob job_;
  std::unique_ptr<broker::Consumer> consumer_;
};

}  // namespace weir::server
