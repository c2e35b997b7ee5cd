#include "server/rules/offload.h"

#include "base/log.h"
#include "data/json_object.h"
#include "offload/ebpf/hook.h"
#include "server/json_response.h"

namespace weir::server {
namespace {

constexpr const char* kSpace = "offload";
constexpr const char* kDetectors = "detectors";
constexpr std::string_view kStatusPath = "/api/v1/offload";
constexpr std::string_view kInterfacesPath = "/api/v1/offload/interfaces/";

Result<void> attach(udp::Sources& sources, const std::string& interface) {
  Result<void> attached = sources.attach(interface);
  attached ? log::info("attached the eBPF program to {}", interface)
           : log::warning("datagrams on {} take the way through user space: {}", interface,
                          attached.error().message);
  return attached;
}

net::HttpResponse refuse_method(const std::string& allowed) {
  net::HttpResponse response = error_response(405, {"this path takes " + allowed, {}, {}});
  response.headers.emplace_back("Allow", allowed);
  return response;
}

}  // namespace

Result<void> start_udp(udp::Sources& sources, const offload::Settings& settings,
                       broker::LocalBroker& broker) {
  for (const std::string& interface : offload::remove_leftovers())
    log::info("removed the eBPF program that a crash had left on {}", interface);
  // It is used once: after a crash it would be out of date, and events would count twice.
  if (const std::optional<std::string> saved = WEIR_TRY(broker.read(kSpace, kDetectors))) {
    sources.load(*saved);
    WEIR_TRY(broker.commit({.changes = {store::Change::erase(kSpace, kDetectors)}}));
    WEIR_TRY(broker.sync());
  }
  for (const std::string& interface : settings.interfaces) attach(sources, interface);
  sources.follow();
  return {};
}

void save_detectors(udp::Sources& sources, broker::Commit& commit) {
  if (std::string saved = sources.save(); !saved.empty())
    commit.changes.push_back(store::Change::put(kSpace, kDetectors, std::move(saved)));
}

bool is_offload_request(const net::HttpRequest& request) {
  return request.path == kStatusPath || request.path.starts_with(kInterfacesPath);
}

net::HttpResponse answer_offload_request(udp::Sources& sources, const net::HttpRequest& request) {
  if (request.path == kStatusPath) {
    if (request.method != "GET") return refuse_method("GET");
    const Result<std::string> status = sources.status();
    return status ? json_response(*status) : error_response(500, status.error());
  }
  const std::string interface = request.path.substr(kInterfacesPath.size());
  const auto result = [&](std::string_view word) {
    return json_response(JsonObject().add("result", word).add("interface", interface).take());
  };
  if (request.method == "PUT") {
    const Result<void> attached = attach(sources, interface);
    return attached ? result("attached") : error_response(409, attached.error());
  }
  if (request.method != "DELETE") return refuse_method("PUT, DELETE");
  const Result<bool> detached = sources.detach(interface);
  if (!detached) return error_response(409, detached.error());
  if (*detached) log::info("detached the eBPF program from {}", interface);
  return result(*detached ? "detached" : "skipped");
}

}  // namespace weir::server
