#include "server/server.h"

#include <algorithm>

#include "base/log.h"
#include "broker/hub.h"
#include "broker/matching.h"
#include "server/api_guard.h"
#include "server/broker_metrics.h"
#include "store/data_folder.h"

namespace weir::server {
namespace {

bool same_sockets(const Setup& a, const Setup& b) {
  const auto same = [](const net::ListenerOptions& x, const net::ListenerOptions& y) {
    return x.address == y.address && x.websocket == y.websocket && !x.tls == !y.tls &&
           x.name_from_certificate == y.name_from_certificate;
  };
  return std::ranges::equal(a.listeners, b.listeners, same) &&
         a.config.http.address == b.config.http.address && a.config.http.hosts == b.config.http.hosts &&
         !a.http_tls == !b.http_tls;
}

}  // namespace

// Each part may use those above it.
struct Server::Parts {
  ~Parts() {
    http.reset();
    mqtt.reset();
    if (hub) broker::abandon_jobs(broker::Hub::Turn(*hub).state());
    bridges.reset();
    while (!services.empty()) services.pop_back();
  }

  net::HttpResponse health() const {
    if (hub->statistics().store_full == 0) return {.body = "ok\n"};
    return {.status = 503, .body = "the store is full or cannot be written\n"};
  }

  net::HttpResponse metrics() const {
    MetricsWriter out;
    write_broker_metrics(out, hub->statistics(), folder.damaged_stores);
    bridges->write_metrics(out);
    for (const auto& service : services) service->write_metrics(out);
    return {200, "text/plain; version=0.0.4; charset=utf-8", out.text()};
  }

  void handle(const ApiGuard& guard, const net::HttpRequest& request,
              const std::shared_ptr<net::HttpReply>& reply) const {
    const auto any_takes = [&](auto method) {
      return std::ranges::any_of(services,
                                 [&](const auto& service) { return (*service.*method)(request, reply); });
    };
    if (!guard.cross_site_refusal(request) && any_takes(&Service::handle_open)) return;
    if (const auto refusal = guard.refusal(request)) return reply->send(*refusal);
    if (request.path == "/healthz") return reply->send(health());
    if (request.path == "/metrics") return reply->send(metrics());
    if (!any_takes(&Service::handle)) reply->send({.status = 404, .body = "there is nothing at this path\n"});
  }

  Setup setup;
  store::DataFolder folder;
  std::string token;
  std::string http_url;
  std::unique_ptr<broker::Hub> hub;
  std::vector<std::unique_ptr<Service>> services;
  std::unique_ptr<connectors::Bridges> bridges;
  std::unique_ptr<net::MqttServer> mqtt;
  std::unique_ptr<net::HttpServer> http;
};

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Server::~Server() = default;

Result<std::unique_ptr<Server>> Server::open(Setup setup) {
  auto parts = std::make_unique<Parts>();
  const auto loops = static_cast<std::size_t>(setup.options.threads);
  parts->folder = WEIR_TRY(store::DataFolder::open(setup.options.data_folder));
  parts->token = WEIR_TRY(load_or_make_token(setup.options.data_folder));
  parts->hub = WEIR_TRY(broker::Hub::open(*parts->folder.store, setup.broker, setup.policy, loops));
  parts->bridges =
      WEIR_TRY(connectors::Bridges::open(*parts->hub, setup.config.bridges, setup.config.limits.packet_size));
  parts->mqtt = WEIR_TRY(net::MqttServer::open(*parts->hub, loops, setup.listeners));
  parts->setup = std::move(setup);
  return std::unique_ptr<Server>(new Server(std::move(parts)));
}

broker::LocalBroker& Server::broker() { return *parts_->hub; }
const connectors::Bridges& Server::bridges() const { return *parts_->bridges; }
const Setup& Server::setup() const { return parts_->setup; }
const std::string& Server::token() const { return parts_->token; }
net::Address Server::mqtt_address() const { return parts_->mqtt->address(0); }
const std::string& Server::http_url() const { return parts_->http_url; }

std::unique_ptr<broker::Tap> Server::exchange_tap(std::unique_ptr<broker::Tap> tap) {
  broker::Hub::Turn(*parts_->hub).state().tap.swap(tap);
  return tap;
}

void Server::add(std::unique_ptr<Service> service) { parts_->services.push_back(std::move(service)); }

Result<> Server::start() {
  Parts& parts = *parts_;
  const Setup& setup = parts.setup;
  const auto handler = [&parts, guard = ApiGuard(parts.token, setup.config.http.hosts)](
                           const net::HttpRequest& request, const std::shared_ptr<net::HttpReply>& reply) {
    parts.handle(guard, request, reply);
  };
  parts.http = WEIR_TRY(net::HttpServer::start({setup.config.http.address, setup.http_tls}, handler));
  const auto url = announce_api(setup.options.data_folder, parts.http->address(), setup.http_tls != nullptr);
  // On a full disk the broker must still start, since delivering its queues is what makes room.
  if (!url) log::warning("{}", url.error().message);
  parts.http_url =
      url.value_or(fmt::format("http{}://{}", setup.http_tls ? "s" : "", parts.http->address().text()));
  parts.mqtt->start();
  parts.bridges->start();
  for (std::size_t i = 0; i < setup.listeners.size(); ++i) {
    const net::ListenerOptions& listener = setup.listeners[i];
    log::info("listening on {}{}://{}", listener.websocket ? "ws" : "mqtt", listener.tls ? "s" : "",
              parts.mqtt->address(i).text());
  }
  log::info("ready, with HTTP on {} and data in {}", parts.http_url, setup.options.data_folder);
  return {};
}

Result<> Server::reload() {
  Parts& parts = *parts_;
  Setup fresh = WEIR_TRY(load_setup(parts.setup.options));
  // Going on with the old sockets under new access rules could open one that the new file keeps shut.
  if (!same_sockets(fresh, parts.setup))
    return fail("adding, removing or changing a listener needs a restart");
  for (const auto& service : parts.services) WEIR_TRY(service->begin_reload(fresh));
  if (fresh.config.bridges != parts.setup.config.bridges)
    log::warning("changes to bridges wait for a restart");
  if (fresh.config.offload != parts.setup.config.offload)
    log::warning("changes to [offload] wait for a restart");
  parts.hub->reconfigure(fresh.broker, fresh.policy);
  for (std::size_t i = 0; i < fresh.listeners.size(); ++i) parts.mqtt->replace_tls(i, fresh.listeners[i].tls);
  if (parts.http && fresh.http_tls) parts.http->replace_tls(fresh.http_tls);
  parts.setup = std::move(fresh);
  for (const auto& service : parts.services) {
    if (const Result<> done = service->reload(parts.setup); !done)
      log::error("not reloaded: {}", done.error().message);
  }
  return {};
}

}  // namespace weir::server
