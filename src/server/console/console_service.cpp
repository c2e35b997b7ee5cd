#include "server/console/console_service.h"

#include <algorithm>
#include <charconv>

#include "data/json_object.h"
#include "server/console/assets.h"
#include "server/console/topic_watch.h"
#include "server/json_response.h"

namespace weir::server {
namespace {

using Reply = std::shared_ptr<net::HttpReply>;

constexpr std::string_view kContentPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types default";

std::string content_type(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/javascript; charset=utf-8";
}

Result<TopicTree::View> read_view(const net::HttpRequest& request) {
  TopicTree::View view;
  for (const auto& [name, value] : request.query) {
    if (name == "open") {
      view.open.insert(value);
    } else if (name == "open_up_to") {
      const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), view.open_up_to);
      if (error != std::errc() || *end != '\0') return fail("open_up_to is a number of topics");
    } else if (name != "search") {
      return fail("the parameters are open, open_up_to and search");
    }
  }
  return view;
}

class ConsoleService final : public Service {
 public:
  explicit ConsoleService(Server& server) : server_(server), watch_(server) {}

  bool handle_open(const net::HttpRequest& request, const Reply& reply) override {
    if ((request.method != "GET" && request.method != "HEAD") || !request.path.starts_with('/')) return false;
    const std::string name = request.path == "/" ? "index.html" : request.path.substr(1);
    const std::span<const Asset> assets = console_assets();
    const auto asset = std::ranges::find(assets, name, &Asset::name);
    if (asset == assets.end()) return false;
    reply->send({200,
                 content_type(name),
                 std::string(asset->content),
                 {{"Content-Security-Policy", std::string(kContentPolicy)},
                  {"Referrer-Policy", "no-referrer"},
                  {"Cache-Control", "no-cache"}}});
    return true;
  }

  bool handle(const net::HttpRequest& request, const Reply& reply) override {
    const std::string route = request.method + ' ' + request.path;
    if (route == "GET /api/v1/overview") {
      reply->send(json_response(overview()));
    } else if (route == "GET /api/v1/topics") {
      reply->send(topics(request));
    } else if (route == "GET /api/v1/topic") {
      reply->send(topic(request.parameter("name").value_or("")));
    } else {
      return false;
    }
    return true;
  }

 private:
  std::string overview() const {
    const broker::Statistics now = server_.broker().statistics();
    std::uint64_t received = now.messages_received;
    for (const connectors::BridgeStatus& bridge : server_.bridges().status()) received += bridge.received;
    return JsonObject()
        .add("version", WEIR_VERSION)
        .add("started", Value::time(started_))
        .add("time", Value::time(wall_now()))
        .add("mqtt", server_.mqtt_address().text())
        .add("messages_received", received)
        .add("messages_sent", now.messages_sent)
        .add("messages_denied", now.messages_denied)
        .add("messages_refused", now.messages_refused)
        .add("messages_dropped", now.dropped_qos0 + now.dropped_at_cap + now.dropped_too_large +
                                     now.dropped_unreadable + now.dropped_denied + now.messages_expired)
        .add("bytes_received", now.bytes_received)
        .add("bytes_sent", now.bytes_sent)
        .add("clients_connected", now.clients_connected)
        .add("sessions", now.sessions)
        .add("subscriptions", now.subscriptions)
        .add("retained_messages", now.retained_messages)
        .add("queued_messages", now.queued_messages)
        .add("queued_bytes", now.queued_bytes)
        .add("store_bytes", now.store_bytes)
        .add("store_full", now.store_full != 0)
        .take();
  }

  net::HttpResponse topics(const net::HttpRequest& request) {
    const Result<TopicTree::View> view = read_view(request);
    if (!view) return error_response(400, view.error());
    const std::optional<std::string_view> search = request.parameter("search");
    JsonObject json;
    watch_.look([&](const TopicWatch::Seen& seen) {
      const bool partial = seen.tree.forgotten() > 0 || seen.lacks_retained;
      json.add("since", Value::time(seen.since))
          .add("time", Value::time(wall_now()))
          .add("topics", seen.tree.topics())
          .add("sampling", partial || monotonic_now() < seen.sampling_until)
          .add("forgotten", seen.tree.forgotten())
          .add_json("root", search ? seen.tree.search_json(*search) : seen.tree.branches_json(*view));
    });
    return json_response(json.take());
  }

  net::HttpResponse topic(std::string_view name) {
    std::string json;
    watch_.look([&](const TopicWatch::Seen& seen) { json = seen.tree.topic_json(name); });
    if (json.empty()) return error_response(404, {"no message has been heard on that topic", {}, {}});
    return json_response(std::move(json));
  }

  Server& server_;
  TopicWatch watch_;
  Timestamp started_ = wall_now();
};

}  // namespace

std::unique_ptr<Service> make_console_service(Server& server) {
  return std::make_unique<ConsoleService>(server);
}

std::string console_url(std::string_view http_url, std::string_view token) {
  return fmt::format("{}/#token={}", http_url, token);
}

}  // namespace weir::server
