#pragma once

#include "broker/simulation.h"
#include "connectors/bridge_receiver.h"
#include "connectors/bridge_sender.h"
#include "server/rules/rule_host.h"

namespace weir::faults {

// What a Hub is to a server, with no lock and no thread.
class SimulatedBroker final : public broker::LocalBroker {
 public:
  explicit SimulatedBroker(broker::Simulation& simulation) : simulation_(simulation) {}

  // A planted fault: each checkpoint after the first is thrown away, and the journal is cut all the same.
  bool drops_checkpoints = false;

  Result<std::unique_ptr<broker::Consumer>> open_consumer(broker::ConsumerOptions options) override;
  std::vector<broker::SharedMessage> retained(std::string_view filter) override;
  Result<> commit(broker::Commit commit) override;
  std::size_t backlog_bytes() override { return simulation_.state().journal.backlog_bytes(); }
  bool congested(const broker::Consumer* asker) override;
  Result<> sync() override;
  Result<std::optional<std::string>> read(const std::string& space, const std::string& key) override {
    return simulation_.store().read(space, key);
  }
  Result<std::vector<store::KeyValue>> scan(const store::Scan& scan) override {
    return simulation_.store().scan(scan);
  }
  broker::Statistics statistics() override { return simulation_.state().counts; }

  // Only the API uses these.
  void erase_consumer(std::string_view) override { std::abort(); }
  Result<> backup(const std::string&) override { std::abort(); }
  std::vector<broker::SessionInfo> sessions() override { std::abort(); }
  bool disconnect(std::string_view) override { std::abort(); }
  bool delete_session(std::string_view) override { std::abort(); }

 private:
  broker::Simulation& simulation_;
};

// A bridge's two halves and its MQTT session, joined to another broker with no socket. It carries "in/#" out
// and "far/#" in.
class SimulatedBridge {
 public:
  SimulatedBridge(broker::LocalBroker& near, broker::Simulation& far);
  ~SimulatedBridge() { cut(); }

  // One round of Bridge::pump, after connecting if it has to. What it writes is on the wire until the next.
  void step(broker::Now now);
  // Loses what is on the wire.
  void cut();

 private:
  void connect(broker::Now now);

  broker::LocalBroker& near_;
  broker::Simulation& far_;
  const connectors::BridgeSettings settings_{
      .name = "up", .out = {"in/#"}, .in = {"far/#"}, .max_in_flight = 8};
  const connectors::BridgeRoute route_{settings_, "link"};
  connectors::EchoFilter echoes_;
  connectors::BridgeSender sender_{settings_, route_, echoes_};
  connectors::BridgeReceiver receiver_{route_, echoes_, [] {}};
  std::unique_ptr<broker::Consumer> consumer_;
  std::optional<mqtt::ClientSession> session_;
  std::unique_ptr<broker::Client> far_end_;
  std::string wire_;
  broker::Now now_;
};

// The server's own broker, store, rules and bridge, on a simulated disk and clock.
class Node {
 public:
  Node(unsigned seed, broker::Simulation& far);

  // Recovers the rules and the bridge, and takes these rules as a server takes its files.
  Result<> start(const std::string& rules);
  Result<> reload(const std::string& rules);
  // As on SIGTERM. Whether it reaches the disk is up to the disk.
  void stop();
  // Ends it on the spot, and loses what is not synced.
  void crash();

  void run_rules();
  // Deals the key groups of each rule with a latency at random.
  void rescale();
  SimulatedBridge& bridge() { return *bridge_; }
  const server::RuleHost& rules() const { return *host_; }

  broker::Simulation simulation;
  SimulatedBroker broker{simulation};

 private:
  broker::Simulation& far_;
  server::Setup setup_;
  std::unique_ptr<server::RuleHost> host_;
  std::optional<SimulatedBridge> bridge_;
};

}  // namespace weir::faults
