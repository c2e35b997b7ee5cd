#pragma once

#include "net/mqtt_client.h"

namespace weir::cli {

// Publishes as fast as the broker acknowledges, for pub and replay. A refused message is a failure.
class Publisher {
 public:
  Result<> connect(net::MqttClient::Options options);
  // Waits for room first.
  Result<> publish(const mqtt::Publish& publish);

  // Each keeps the connection alive meanwhile.
  Result<> wait_until(Instant deadline);
  Result<> wait_for_input(int fd);

  // Returns once all is acknowledged.
  Result<> finish();

 private:
  Result<> exchange(Instant deadline = kNever, int other_fd = -1);

  net::MqttClient client_;
  Result<> accepted_;
};

}  // namespace weir::cli
