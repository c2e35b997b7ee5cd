#include "server/placement/placement_service.h"

#include <algorithm>

#include "server/placement/stage_advisor.h"

namespace weir::server {
namespace {

Value rounded(double value) { return Value::real(std::round(value * 100) / 100); }

// A node knows only itself and its contacts.
void describe_node(const StageAdvisor& advisor, const std::string& name, JsonObject& json) {
  placement::View view = advisor.own_view();
  view.contacts.push_back({view.self});
  const std::optional<placement::NodeId> id = advisor.directory().find(name);
  const auto known = std::ranges::find_if(view.contacts, [&](const auto& one) { return one.peer.id == id; });
  if (known == view.contacts.end()) return;
  std::vector<std::string> position;
  for (const float part : known->peer.position) position.push_back(fmt::format("{:.2f}", part));
  json.add_array("coordinates", position)
      .add("height", rounded(known->peer.height))
      .add("coordinate_error", rounded(known->peer.error))
      .add("load", rounded(known->peer.load))
      .add("round_trip_ms", known->round_trip > 0 ? rounded(known->round_trip) : Value())
      .add("predicted_ms", rounded(predicted_round_trip(view.self, known->peer)));
}

class PlacementService final : public Service {
 public:
  explicit PlacementService(std::shared_ptr<StageAdvisor> advisor) : advisor_(std::move(advisor)) {}

  Result<> reload(const Setup& setup) override {
    advisor_->configure(setup.config.placement);
    return {};
  }

 private:
  std::shared_ptr<StageAdvisor> advisor_;
};

}  // namespace

std::shared_ptr<cluster::Advisor> add_placement_service(Server& server, ClusterService& cluster) {
  if (cluster.network() == nullptr) return nullptr;
  const auto advisor = std::make_shared<StageAdvisor>(*cluster.network(), server.setup().config.placement);
  cluster.add_node_status([weak = std::weak_ptr(advisor)](const std::string& name, JsonObject& json) {
    if (const auto alive = weak.lock()) describe_node(*alive, name, json);
  });
  server.add(std::make_unique<PlacementService>(advisor));
  return advisor;
}

}  // namespace weir::server
