#pragma once

#include <future>
#include <list>

#include "cluster/overview.h"
#include "cluster/publisher.h"
#include "programs/launcher.h"
#include "server/allow.h"
#include "server/cluster/cluster_service.h"
#include "server/cluster/rules/supervisor.h"

namespace weir::server {

// A node's part in the cluster's rules. Its RuleHost still holds every definition, and runs tables, SELECTs
// and the rules that are this node's alone; all other rules run through this.
class ClusterRules {
 public:
  using Reply = std::shared_ptr<net::HttpReply>;
  // Each hands work to the rules' thread.
  struct Host {
    std::function<void(std::function<void()> done)> adopt;
    std::function<void(std::string sql, Reply reply)> run_sql;
  };
  static Result<std::unique_ptr<ClusterRules>> open(Server& server, ClusterService& service,
                                                    std::shared_ptr<cluster::Advisor> advisor,
                                                    connectors::Outbox& outbox, Host host);
  ~ClusterRules();
  // While the rules' thread still runs, since other nodes' requests wait for it.
  void stop_serving();
  void configure(const Setup& setup);

  // For the rules' thread.
  const std::string& node() const { return context_.network.self().name; }
  cluster::Definitions definitions() { return context_.registry.read().definitions; }
  cluster::Publisher& publisher() { return publisher_; }
  // Refuses a `node` that the cluster does not have.
  Result<> check_nodes(const plan::Plan& plan) const;
  // Returns what to call once the changes published so far are durable here. That calls `then` when every
  // node that can be reached acts on them.
  std::function<void()> confirming(std::function<void()> then);
  // Has that node answer the statements, after what is `answered` already.
  void forward(std::string node, std::string sql, std::string answered, Reply reply);

  // Asks every node how its work goes, and then calls `then` on another thread.
  void refresh(std::function<void()> then);
  std::shared_ptr<const cluster::Overview> overview() const;
  void write_metrics(MetricsWriter& out) const;

 private:
  ClusterRules(mesh::Network& network, std::shared_ptr<cluster::Advisor> advisor, Host host);
  Destinations destinations(broker::LocalBroker& broker, connectors::Outbox& outbox);
  void in_background(std::function<void()> errand);
  std::vector<std::string> ask_others(std::string_view service, const std::string& request, Micros timeout);
  Micros gather();
  std::string confirm_here(std::string_view request);
  std::string run_forwarded(std::string_view sql) const;

  std::shared_ptr<cluster::Advisor> advisor_;
  Host host_;
  cluster::Context context_;
  cluster::Publisher publisher_;
  std::shared_ptr<programs::ProcessLauncher> launcher_;

  mutable std::mutex mutex_;  // For the next six.
  custom::Declarations operators_;
  std::shared_ptr<const AllowList> allow_;
  std::shared_ptr<const cluster::Overview> overview_ = std::make_shared<cluster::Overview>();
  std::string shares_;
  std::list<std::future<void>> errands_;
  std::vector<std::function<void()>> awaiting_status_;

  // Commits that are on their way to the disk hold it.
  struct Gate {
    std::recursive_mutex mutex;
    bool open = true;
  };
  std::shared_ptr<Gate> gate_ = std::make_shared<Gate>();
  std::unique_ptr<Supervisor> supervisor_;
  std::vector<std::unique_ptr<mesh::Listening>> services_;
  mesh::Worker gatherer_;
};

}  // namespace weir::server
