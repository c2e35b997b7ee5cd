#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/metrics.h"
#include "broker/local.h"
#include "broker/tap.h"
#include "connectors/bridges.h"
#include "net/http_server.h"
#include "server/options.h"

namespace weir::server {

// A part of the server that stands on the broker, such as the rules.
class Service {
 public:
  virtual ~Service() = default;

  // On the HTTP thread. handle() sees only requests that the ApiGuard has passed, and returns whether it
  // took this one; handle_open() is asked first, and needs no token.
  virtual bool handle(const net::HttpRequest&, const std::shared_ptr<net::HttpReply>&) { return false; }
  virtual bool handle_open(const net::HttpRequest&, const std::shared_ptr<net::HttpReply>&) { return false; }
  virtual void write_metrics(MetricsWriter&) {}

  // On SIGHUP, before anything has the new setup. A failure must leave the service as it was, and calls the
  // reload off. A success is not undone, so only one service may do more here than check.
  virtual Result<> begin_reload(const Setup&) { return {}; }
  // On SIGHUP, once the new setup has loaded and the broker has it. On failure, keep what is running.
  virtual Result<> reload(const Setup&) { return {}; }
};

// Open it, add the services, then start it. Its end disconnects clients, ends the services in reverse
// order, and makes a last commit.
class Server {
 public:
  // Takes the data folder, restores the broker and binds the MQTT listeners.
  static Result<std::unique_ptr<Server>> open(Setup setup);
  ~Server();

  broker::LocalBroker& broker();
  // Gives the broker this tap, or none, and returns the one that it had.
  std::unique_ptr<broker::Tap> exchange_tap(std::unique_ptr<broker::Tap> tap);
  const connectors::Bridges& bridges() const;
  const Setup& setup() const;  // Not while reload() runs.
  const std::string& token() const;
  net::Address mqtt_address() const;    // Of the first listener, with its real port.
  const std::string& http_url() const;  // Once started.

  void add(std::unique_ptr<Service> service);
  Result<> start();

  // Reads the configuration again. If any of it fails to load, nothing changes.
  Result<> reload();

 private:
  struct Parts;
  explicit Server(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

// Call before any thread is started: blocks the signals that run_until_stopped() waits for, and lifts the
// limit on open files.
void prepare_process();
// Reloads on SIGHUP, and returns on SIGTERM or SIGINT.
void run_until_stopped(Server& server);

}  // namespace weir::server
