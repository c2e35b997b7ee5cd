#pragma once

#include "broker/local.h"
#include "net/http_server.h"
#include "udp/sources.h"

// What a server does for udp() beyond reading it.
namespace weir::server {

// Cleans up after a crash, restores the detectors, attaches the configured interfaces, and starts to listen.
Result<void> start_udp(udp::Sources& sources, const offload::Settings& settings, broker::LocalBroker& broker);
// After Sources::finish().
void save_detectors(udp::Sources& sources, broker::Commit& commit);

bool is_offload_request(const net::HttpRequest& request);
net::HttpResponse answer_offload_request(udp::Sources& sources, const net::HttpRequest& request);

}  // namespace weir::server
