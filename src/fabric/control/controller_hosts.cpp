#include <fmt/format.h>

#include "base/log.h"
#include "fabric/control/controller.h"

namespace weir::fabric {

// A session starts with a ticket for this node's next session at this very place, which no older datagram
// has.
bool Controller::admit(Place place, const Station& from, StreamId stream, const Request& request) {
  std::uint64_t& sessions = sessions_[request.node];
  const std::uint64_t ticket =
      keyed_number(key_, fmt::format("ticket {} {} {} {} {} {} {}", seal_.stream(), sessions, stream,
                                     place.at, place.port, fmt::join(from.mac, ":"), to_text(from.ip)));
  if (request.ticket != ticket) {
    send(place, from, Standing{.to = stream, .serial = request.serial, .ticket = ticket});
    return false;
  }
  if (const auto there = hosts_.find(place); there != hosts_.end() && there->second.node != request.node) {
    log::warning("node '{}' stays off the fabric: '{}' has port {} of switch {:016x}", request.node,
                 there->second.node, place.port, place.at);
    return false;
  }
  const auto old =
      std::ranges::find_if(hosts_, [&](const auto& host) { return host.second.node == request.node; });
  if (old != hosts_.end()) forget_host(old->first, "it has started afresh");
  ++sessions;
  hosts_[place] = {request.node, stream, from, ticket, request.advertises};
  hosts_[place].changed = true;
  router_.put_host(place, request.advertises);
  has_changes_ = check_every_flow_ = true;
  log::info("node '{}' joined, on port {} of switch {:016x}", request.node, place.port, place.at);
  return true;
}

void Controller::on_request(Place place, const Station& from, StreamId stream, const Request& request) {
  if (topology_.leads_to_a_switch(place)) return;
  const auto known = hosts_.find(place);
  const bool in_session =
      known != hosts_.end() && known->second.ticket == request.ticket && known->second.station == from;
  if (!in_session && !admit(place, from, stream, request)) return;
  Host& host = hosts_.at(place);
  if (request.serial < host.serial) return;
  if (request.serial > host.serial) {
    host.serial = request.serial;
    host.round = round_;
    host.traffic = request.traffic;
    for (const Prefix prefix : request.add) router_.subscribe(place, prefix);
    for (const Prefix prefix : request.remove) router_.unsubscribe(place, prefix);
    host.changed |= !request.add.empty() || !request.remove.empty();
    has_changes_ |= host.changed;
    if (router_.prefixes_of(place) > kMaxPrefixesOfNode)
      return forget_host(place, "it asks for too many prefixes");
  }
  tell(place, host);
}

void Controller::forget_host(Place place, std::string_view why) {
  const auto found = hosts_.find(place);
  if (found == hosts_.end()) return;
  log::info("node '{}' left: {}", found->second.node, why);
  hosts_.erase(found);
  router_.remove_host(place);
  ++epoch_;
  news_for_all_ = has_changes_ = check_every_flow_ = true;
}

void Controller::tell(Place place, const Host& host) {
  send(place, host.station,
       Standing{host.stream, host.serial, true, host.ticket, host.installed, open_, epoch_,
                router_.trees().size()});
}

}  // namespace weir::fabric
