#pragma once

#include <span>

#include "cli/demo/plant.h"
#include "net/mqtt_client.h"

namespace weir::cli {

// The demo's ordinary MQTT clients: the plant, and two subscribers that print what they get.
class DemoClients {
 public:
  Result<> connect(const net::Address& broker);
  // Publishes these, and prints what has come meanwhile. It does not wait.
  Result<> exchange(std::span<const Plant::Reading> readings);
  void close();

 private:
  net::MqttClient plant_, control_room_, maintenance_;
};

}  // namespace weir::cli
