#include "cluster/janitor.h"

namespace weir::cluster {
namespace {

constexpr Micros kPeriod = 30 * kSecond;
constexpr Micros kAfterItsStage = 2 * kMinute;
// A reader that has been away follows a stage through each of its generations.
constexpr Micros kAfterItsGeneration = kDay;

}  // namespace

void Janitor::follow(std::shared_ptr<const Flowgraph> graph) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(graph_, std::move(graph))) return;
  worker_.start("weir-janitor", [this] {
    std::unique_lock reading(mutex_);
    const std::shared_ptr<const Flowgraph> latest = graph_;
    reading.unlock();
    // What it knows may be stale after time away, so the wait begins again.
    if (!network_.connected() || !sweep(*latest, wall_now())) unused_since_.clear();
    return kPeriod;
  });
}

Result<> Janitor::sweep(const Flowgraph& graph, Timestamp now) {
  const mesh::Site& site = network_.self().site;
  std::map<std::string, Timestamp> unused;
  for (const std::string& name : WEIR_TRY(network_.log_names(site))) {
    const std::string stage = stage_of_log(name);
    if (stage.empty() || graph.instances.contains(name)) continue;
    const Timestamp since = unused[name] = unused_since_.contains(name) ? unused_since_[name] : now;
    if (now - since > (graph.stages.contains(stage) ? kAfterItsGeneration : kAfterItsStage))
      WEIR_TRY(network_.log({name, site})->erase());
  }
  unused_since_ = std::move(unused);
  return {};
}

}  // namespace weir::cluster
