#pragma once

#include <deque>

#include "data/json_object.h"
#include "mesh/network.h"
#include "mesh/worker.h"
#include "server/server.h"

namespace weir::mesh {
class Exchange;
}

namespace weir::server {

// This node's place in a cluster, and /api/v1/cluster. Services that are added after it may use its network.
class ClusterService final : public Service {
 public:
  static Result<std::unique_ptr<ClusterService>> open(Server& server);
  ~ClusterService() override;

  // Null without [cluster].
  mesh::Network* network() { return network_.get(); }

  // Call these before the server starts. The first two add members to GET /api/v1/cluster and to each of its
  // nodes, on the thread on which `gather` calls back.
  using Gather = std::function<void(std::function<void()> then)>;
  void set_work_status(Gather gather, std::function<void(JsonObject&)> add) {
    gather_ = std::move(gather);
    work_status_ = std::move(add);
  }
  void add_node_status(std::function<void(const std::string& node, JsonObject&)> add) {
    node_status_.push_back(std::move(add));
  }
  // Gives an object as text for people, or nothing if it is not of its kind. It may run after its service's
  // end.
  using Describer = std::function<std::optional<std::string>(const mesh::LogAddress&, const mesh::Record&)>;
  void describe_objects(Describer describe) { describe_ = std::move(describe); }

  bool handle(const net::HttpRequest& request, const std::shared_ptr<net::HttpReply>& reply) override;
  void write_metrics(MetricsWriter& out) override;
  Result<> reload(const Setup& setup) override;

 private:
  struct Lookup {
    std::string name;
    bool raw;
    std::shared_ptr<net::HttpReply> reply;
  };

  std::string status() const;
  void queue(Lookup lookup);
  Micros look_up_next();

  std::optional<mesh::Settings> settings_;
  std::unique_ptr<mesh::Network> network_;
  std::unique_ptr<mesh::Exchange> exchange_;
  Gather gather_;
  std::function<void(JsonObject&)> work_status_;
  std::vector<std::function<void(const std::string&, JsonObject&)>> node_status_;
  Describer describe_;
  std::mutex mutex_;
  std::deque<Lookup> lookups_;
  mesh::Worker finder_;
};

}  // namespace weir::server
