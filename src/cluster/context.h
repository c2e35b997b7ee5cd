#pragma once

#include "cluster/advisor.h"
#include "cluster/deploy.h"
#include "cluster/object.h"
#include "cluster/registry.h"
#include "dataflow/program.h"

namespace weir::cluster {

// What a node's instances share. It outlives them, and all of it may be used from any thread.
struct Context {
  Context(mesh::Network& network, Advisor& advisor) : network(network), advisor(advisor), registry(network) {}

  mesh::Network& network;
  Advisor& advisor;
  Registry registry;
  ObjectCache cache;

  // For a plan on a worker that stops with this flag.
  std::function<Hosting(const std::atomic<bool>& stopping)> hosting;
  // Gives each retained message that matches, as its topic and payload.
  std::function<void(const std::string& filter,
                     const std::function<void(std::string_view, std::string_view)>&)>
      retained;
  std::function<void(const std::string& topic, const std::string& rejection)> publish_rejection;

  std::atomic<Micros> max_wait = kHour;  // For a node that is out of reach.
  std::atomic<std::size_t> max_instances = 256;
  std::uint64_t log_bytes = std::uint64_t{1}
                            << 30;  // A log that holds this much unread makes its writer wait.
  Timestamp started = wall_now();
};

}  // namespace weir::cluster
