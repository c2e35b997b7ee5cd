#pragma once

#include "cluster/janitor.h"
#include "server/cluster/rules/delivery.h"
#include "server/cluster/rules/ingest.h"

namespace weir::server {

// Keeps running whatever the flowgraph gives this node to do.
class Supervisor {
 public:
  // `on_definitions` is called when they may have changed.
  static Result<std::unique_ptr<Supervisor>> start(cluster::Context& context, Destinations destinations,
                                                   std::function<void()> on_definitions);
  ~Supervisor();

  // Brings this node in line with the declarations now, and gives them.
  cluster::Definitions reconcile();
  std::shared_ptr<const cluster::Flowgraph> graph() const;
  std::vector<cluster::WorkStatus> status() const;
  // Whether the instances of those rules that this node runs have their logs.
  bool is_ready_for(const std::set<std::string>& rules) const;
  std::uint64_t backlog() const { return ingest_->backlog(); }

 private:
  template <typename Spec>
  using Jobs = std::map<std::string, std::unique_ptr<cluster::Job<Spec>>>;

  Supervisor(cluster::Context& context, Destinations destinations)
      : context_(context), destinations_(std::move(destinations)), janitor_(context.network) {}
  void follow_instances(const cluster::Flowgraph& graph);
  void follow_interest();
  std::optional<Timestamp> wanted_since(const cluster::Deployment& deployment) const;
  std::set<std::string> follow_deliveries(const cluster::Flowgraph& graph,
                                          std::unique_lock<std::mutex>& lock);

  cluster::Context& context_;
  Destinations destinations_;
  std::function<void()> on_definitions_;
  std::unique_ptr<Ingest> ingest_;

  std::mutex reconciling_;  // Taken before mutex_, which is let go while deliveries end.
  mutable std::mutex mutex_;
  std::shared_ptr<const cluster::Flowgraph> graph_;
  std::map<std::string, Timestamp> stamps_;
  Jobs<cluster::InstanceSpec> instances_;
  std::vector<std::unique_ptr<cluster::Job<cluster::InstanceSpec>>>
      stopping_;  // Each may be waiting for NATS.
  Jobs<DeliveryOrder> deliveries_;
  std::set<std::string> stored_deliveries_;
  std::map<std::string, Timestamp> interest_;  // Each filter, and since when.

  std::atomic<Timestamp> interest_changed_at_ = 0;  // The first time since it was read.

  cluster::Janitor janitor_;
  mesh::Worker worker_;
  std::unique_ptr<broker::Consumer> interest_watch_;
  std::unique_ptr<mesh::Listening> network_watch_;
};

}  // namespace weir::server
