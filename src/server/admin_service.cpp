#include "server/admin_service.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "base/file.h"
#include "connectors/bridges.h"
#include "data/json_object.h"
#include "server/channel_report.h"
#include "server/json_response.h"

namespace weir::server {
namespace {

using Reply = std::shared_ptr<net::HttpReply>;

std::string to_json(const broker::SessionInfo& session) {
  return JsonObject()
      .add("client_id", session.client_id)
      .add("username", session.username)
      .add("address", session.address)
      .add("connected", session.connected)
      .add("persistent", session.persistent)
      .add("protocol_version", session.protocol_version)
      .add("since", Value::time(session.since))
      .add("subscriptions", session.subscriptions)
      .add("queued", session.queued_messages)
      .add("queued_bytes", session.queued_bytes)
      .add("in_flight", session.in_flight)
      .add("dropped", session.dropped)
      .take();
}

std::string to_json(const connectors::BridgeStatus& bridge) {
  return JsonObject()
      .add("name", bridge.name)
      .add("url", bridge.url)
      .add("connected", bridge.connected)
      .add("queued", bridge.queued)
      .add("queued_bytes", bridge.queued_bytes)
      .add("sent", bridge.sent)
      .add("received", bridge.received)
      .add("refused", bridge.refused)
      .add("dropped", bridge.dropped)
      .add("error", bridge.error)
      .take();
}

class AdminService final : public Service {
 public:
  explicit AdminService(Server& server)
      : server_(server), scratch_(server.setup().options.data_folder + "/backup.tmp") {}

  bool handle(const net::HttpRequest& request, const Reply& reply) override {
    const std::string route = request.method + ' ' + request.path;
    constexpr std::string_view kDisconnect = "DELETE /api/v1/clients/", kDelete = "DELETE /api/v1/sessions/";
    if (route == "GET /api/v1/clients") {
      reply->send(json_response(clients()));
    } else if (route == "GET /api/v1/bridges") {
      reply->send(json_response(bridges()));
    } else if (route == "GET /api/v1/channels") {
      reply->send(json_response(channels_json(server_.broker().statistics().channels)));
    } else if (route == "GET /api/v1/backup") {
      start_backup(reply);
    } else if (route.starts_with(kDisconnect)) {
      answer(*reply, server_.broker().disconnect(route.substr(kDisconnect.size())), "disconnected",
             "no client of that id is connected");
    } else if (route.starts_with(kDelete)) {
      answer(*reply, server_.broker().delete_session(route.substr(kDelete.size())), "deleted",
             "there is no session of that id");
    } else {
      return false;
    }
    return true;
  }

 private:
  static void answer(net::HttpReply& reply, bool done, std::string_view result, std::string otherwise) {
    reply.send(done ? json_response(JsonObject().add("result", result).take())
                    : error_response(404, {std::move(otherwise), {}, {}}));
  }

  std::string clients() const {
    std::vector<std::string> items;
    for (const broker::SessionInfo& session : server_.broker().sessions()) {
      if (!session.local) items.push_back(to_json(session));
    }
    return json_array(items);
  }

  std::string bridges() const {
    std::vector<std::string> items;
    for (const connectors::BridgeStatus& bridge : server_.bridges().status())
      items.push_back(to_json(bridge));
    return json_array(items);
  }

  void start_backup(const Reply& reply) {
    if (backing_up_.exchange(true))
      return reply->send(error_response(409, {"a backup is being made already", {}, {}}));
    backup_ = std::jthread([this, reply] {
      const Result<Descriptor> copy = make_copy();
      backing_up_ = copy.has_value();
      copy ? send_copy(*copy, *reply) : reply->send(error_response(500, copy.error()));
    });
  }

  Result<Descriptor> make_copy() const {
    ::unlink(scratch_.c_str());
    const Result<> copied = server_.broker().backup(scratch_);
    Descriptor file(::open(scratch_.c_str(), O_RDONLY | O_CLOEXEC));
    const Failure unreadable = fail_on_file("read", scratch_);
    ::unlink(scratch_.c_str());
    WEIR_TRY(copied);
    if (!file) return unreadable;
    return file;
  }

  void send_copy(const Descriptor& file, net::HttpReply& reply) {
    reply.begin_stream({200, "application/vnd.sqlite3", {}, {}});
    std::string buffer(std::size_t{256} << 10, '\0');
    ssize_t size = 0;
    while ((size = ::read(file.get(), buffer.data(), buffer.size())) > 0 &&
           reply.write_waiting({buffer.data(), static_cast<std::size_t>(size)})) {
    }
    backing_up_ = false;
    reply.end_stream();
  }

  Server& server_;
  std::string scratch_;
  std::atomic<bool> backing_up_ = false;
  std::jthread backup_;
};

}  // namespace

std::unique_ptr<Service> make_admin_service(Server& server) { return std::make_unique<AdminService>(server); }

}  // namespace weir::server
