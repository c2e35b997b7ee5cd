#include "server/cluster/cluster_service.h"

#include <algorithm>

#include "base/log.h"
#include "mesh/exchange/exchange.h"
#include "mesh/nats_network.h"
#include "mesh/objects.h"
#include "server/json_response.h"

namespace weir::server {

Result<std::unique_ptr<ClusterService>> ClusterService::open(Server& server) {
  auto service = std::make_unique<ClusterService>();
  service->settings_ = server.setup().config.cluster;
  if (!service->settings_) {
    mesh::Exchange::erase_queues(server.broker());
    return service;
  }
  service->network_ = WEIR_TRY(mesh::open_network(*service->settings_, server.broker()));
  service->exchange_ = WEIR_TRY(mesh::Exchange::open(*service->network_, server.broker()));
  service->finder_.start("weir-objects", [self = service.get()] { return self->look_up_next(); });
  return service;
}

ClusterService::~ClusterService() = default;

bool ClusterService::handle(const net::HttpRequest& request, const std::shared_ptr<net::HttpReply>& reply) {
  constexpr std::string_view kForget = "DELETE /api/v1/cluster/nodes/";
  const std::string route = request.method + ' ' + request.path;
  if (route == "GET /api/v1/cluster") {
    const auto answer = [this, reply] { reply->send(json_response(status())); };
    gather_ ? gather_(answer) : answer();
  } else if (route != "GET /api/v1/cluster/objects" && !route.starts_with(kForget)) {
    return false;
  } else if (!network_) {
    reply->send(error_response(404, {"this server is not in a cluster", {}, "see weir cluster --help"}));
  } else if (route.starts_with(kForget)) {
    const Result<> done = network_->forget(route.substr(kForget.size()));
    reply->send(done ? json_response(JsonObject().add("result", "forgotten").take())
                     : error_response(409, done.error()));
  } else {
    queue(
        {std::string(request.parameter("name").value_or("/")), request.parameter("raw").has_value(), reply});
  }
  return true;
}

std::string ClusterService::status() const {
  JsonObject json;
  json.add("clustered", network_ != nullptr);
  std::vector<std::string> nodes;
  if (network_) {
    const mesh::Health health = network_->health();
    json.add("node", network_->self().name)
        .add("connected", network_->connected())
        .add("ready", network_->connected() && health.caught_up && exchange_->ready())
        .add("in_touch", health.in_touch)
        .add("nats", health.nats)
        .add("error", health.error);
    const std::vector<mesh::Exchange::Peer> peers = exchange_->peers();
    for (const mesh::Member& member : network_->members()) {
      const bool up = member.state == mesh::Member::State::kUp;
      const bool unknown = up && !health.in_touch && member.name != network_->self().name;
      JsonObject node;
      node.add("name", member.name)
          .add("role", member.site.empty() ? "core" : "leaf")
          .add("up", up && !unknown)
          .add("state", unknown ? "unknown" : to_text(member.state))
          .add("silent_since", up ? Value() : Value::time(member.silent_since))
          .add("nats", member.nats);
      const auto found = std::ranges::find(peers, member.name, &mesh::Exchange::Peer::name);
      const mesh::Exchange::Peer peer = found == peers.end() ? mesh::Exchange::Peer() : *found;
      node.add("filters", peer.filters)
          .add("sent", peer.sent)
          .add("received", peer.received)
          .add("queued", peer.queued)
          .add("queued_bytes", peer.queued_bytes)
          .add("dropped", peer.dropped);
      for (const auto& add : node_status_) add(member.name, node);
      nodes.push_back(node.take());
    }
  } else {
    json.add("node", Value());
  }
  json.add_array("nodes", nodes);
  if (work_status_) work_status_(json);
  return json.take();
}

void ClusterService::queue(Lookup lookup) {
  constexpr std::size_t kMaxWaiting = 32;
  const std::lock_guard lock(mutex_);
  if (lookups_.size() >= kMaxWaiting)
    return lookup.reply->send(error_response(429, {"too many objects are being fetched", {}, {}}));
  lookups_.push_back(std::move(lookup));
  finder_.wake();
}

Micros ClusterService::look_up_next() {
  std::unique_lock lock(mutex_);
  if (lookups_.empty()) return kNever;
  const Lookup lookup = std::move(lookups_.front());
  lookups_.pop_front();
  lock.unlock();
  const Result<mesh::Found> found = mesh::find_object(*network_, lookup.name);
  if (!found) {
    lookup.reply->send(error_response(503, found.error()));
  } else if (found->record) {
    const auto text = describe_ && !lookup.raw ? describe_(found->log, *found->record) : std::nullopt;
    lookup.reply->send(text ? net::HttpResponse{.body = *text}
                            : net::HttpResponse{200, "application/octet-stream", found->record->bytes});
  } else if (!found->listing.empty()) {
    lookup.reply->send({.body = found->listing});
  } else {
    lookup.reply->send(error_response(
        404,
        {fmt::format("there is no object '{}'", lookup.name), {}, "weir cluster get / lists what there is"}));
  }
  return 0;
}

void ClusterService::write_metrics(MetricsWriter& out) {
  if (!network_) return;
  const mesh::Health health = network_->health();
  out.gauge("weir_cluster_connected", "Whether this node can write to its site's JetStream",
            network_->connected() ? 1 : 0);
  out.gauge("weir_cluster_in_touch", "Whether this node hears the rest of the cluster",
            health.in_touch ? 1 : 0);
  out.counter("weir_cluster_nats_sent_bytes_total", "Payload bytes sent to NATS",
              static_cast<double>(health.sent_bytes));
  out.counter("weir_cluster_nats_received_bytes_total", "Payload bytes received from NATS",
              static_cast<double>(health.received_bytes));
  exchange_->write_metrics(out);
  const std::vector<mesh::Member> members = network_->members();
  out.family("weir_cluster_nodes", "gauge", "Nodes of the cluster, as this one sees them");
  using enum mesh::Member::State;
  for (const auto state : {kUp, kDown, kUnreachable})
    out.sample(static_cast<double>(std::ranges::count(members, state, &mesh::Member::state)),
               {{"state", to_text(state)}});
}

Result<> ClusterService::reload(const Setup& setup) {
  if (setup.config.cluster != settings_) log::warning("changes to [cluster] wait for a restart");
  return {};
}

}  // namespace weir::server
