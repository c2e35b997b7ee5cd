#include "data/json_object.h"
#include "fabric/control/controller.h"

namespace weir::fabric {
namespace {

std::string name_of(SwitchId id) { return fmt::format("{:016x}", id); }

JsonObject& add_traffic(JsonObject& json, const Traffic& traffic) {
  const double rate = static_cast<double>(traffic.false_positives) / static_cast<double>(traffic.received);
  json.add("sent", traffic.sent)
      .add("received", traffic.received)
      .add("false_positives", traffic.false_positives);
  return json.add("false_positive_rate", Value::real(rate));
}

}  // namespace

std::string Controller::status() {
  std::vector<std::string> switches, links, hosts;
  std::size_t flows = 0;
  for (const auto& [id, connection] : switches_) {
    const Switch& peer = connection->peer;
    JsonObject json;
    json.add("switch", name_of(id)).add("ports", peer.ports().size()).add("flows", peer.flows().size());
    json.add("flow_budget", peer.budget()).add("coarsened", router_.table(id).is_coarsened());
    switches.push_back(json.add("flow_changes", peer.flow_changes()).take());
    flows += peer.flows().size();
  }
  for (const auto& [id, peers] : topology_.graph()) {
    for (const auto& [port, peer] : peers) {
      if (peer.at < id) continue;
      const auto has_link = [from = Place{id, port}](const Graph& tree) {
        return tree.contains(from.at) && tree.at(from.at).contains(from.port);
      };
      JsonObject json;
      json.add("switch", name_of(id))
          .add("port", port)
          .add("peer", name_of(peer.at))
          .add("peer_port", peer.port);
      links.push_back(json.add("trees", std::ranges::count_if(router_.trees(), has_link)).take());
    }
  }
  Traffic total;
  for (const auto& [place, host] : hosts_) {
    JsonObject json;
    json.add("node", host.node).add("switch", name_of(place.at)).add("port", place.port);
    json.add("advertises", host.advertises).add("prefixes", router_.prefixes_of(place));
    hosts.push_back(add_traffic(json, host.traffic).take());
    total.sent += host.traffic.sent;
    total.received += host.traffic.received;
    total.false_positives += host.traffic.false_positives;
  }
  JsonObject json;
  json.add("state", std::string_view(open_ ? "forwarding" : "building trees")).add("trees", settings_.trees);
  add_traffic(json.add("flows", flows), total).add("refused_datagrams", refused_datagrams_);
  return json.add_array("switches", switches).add_array("links", links).add_array("hosts", hosts).take();
}

}  // namespace weir::fabric
