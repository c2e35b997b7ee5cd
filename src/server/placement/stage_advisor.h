#pragma once

#include <future>
#include <map>
#include <mutex>

#include "cluster/advisor.h"
#include "mesh/worker.h"
#include "placement/mean_rates.h"
#include "placement/migration.h"
#include "server/placement/mesh_overlay.h"
#include "server/placement/settings.h"

namespace weir::server {

// Places the stages that this node hosts. Each review answers with the last round's result, and starts the
// next round on a thread that may wait for other nodes.
class StageAdvisor final : public cluster::Advisor {
 public:
  StageAdvisor(mesh::Network& network, const PlacementConfig& config, LoadGauge load = process_load());
  ~StageAdvisor() override;

  void configure(const PlacementConfig& config);
  placement::View own_view() const { return overlay_.own_view(); }
  const Directory& directory() const { return directory_; }

  cluster::Advice review(const cluster::Surroundings& stage, Timestamp now) override;
  cluster::Advice place(const cluster::Surroundings& stage) override;
  std::optional<std::size_t> reuse(const cluster::Surroundings& stage,
                                   const std::vector<std::string>& hosts) override;
  std::string decompose(const cluster::Surroundings& head) override;

 private:
  // A stage's time on this node.
  struct Stay {
    Stay(int returns, Instant now);

    int returns;  // How often it has come back soon after leaving.
    placement::MeanRates inputs, outputs;
    double state_bytes = 0, load = 0;
    placement::Migration migration;
    cluster::Advice advice;
    Instant began, reviewed, told_to_move = kLongAgo;
    bool due = false;
    bool left = false;
  };
  struct Head {
    placement::NodeId target = 0;
    std::string reason;
    Instant reviewed = 0;
    bool due = false;
  };

  std::vector<placement::Flow> flows_of(const std::vector<cluster::Traffic>& traffic) const;
  Micros work();
  double load_shed_by_others(const Stay& stay, Instant now) const;
  void run_round(const std::string& stage);
  void judge_head(const std::string& stage);
  cluster::Advice advise(const placement::Demand& demand, const std::optional<placement::Choice>& choice,
                         placement::Verdict verdict) const;

  Directory directory_;
  MeshOverlay overlay_;

  std::mutex mutex_;
  PlacementConfig config_;
  std::map<std::string, Stay> stays_;  // Only work() erases from these two.
  std::map<std::string, Head> heads_;
  std::mutex weighing_mutex_;
  std::future<std::optional<placement::Choice>> weighing_;  // May outlast the reuse() that began it.
  mesh::Worker worker_;
};

}  // namespace weir::server
