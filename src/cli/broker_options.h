#pragma once

#include <string>
#include <vector>

#include "cli/command.h"
#include "net/mqtt_client.h"

namespace weir::cli {

// How pub, sub, record and replay reach a broker, in the flags of Mosquitto's clients.
struct BrokerOptions {
  std::string address;
  std::string host;
  std::int64_t port = 0;
  std::string client_id;
  std::string username;
  std::string password;
  std::string version = "5";
  std::int64_t keep_alive_seconds = 60;
  bool persistent = false;
  std::int64_t session_expiry_seconds = -1;
  std::string will_topic;
  std::string will_payload;
  std::int64_t will_qos = 0;
  bool will_retain = false;
  net::TlsFiles tls;

  // The options point into this object.
  void add_to(std::vector<Option>& options);
  bool names_a_broker() const { return !address.empty() || !host.empty() || port != 0; }

  // A failure is bad usage. The result points into this object.
  Result<net::MqttClient::Options> resolve();

 private:
  Result<net::Url> url() const;
  Result<> check_values() const;

  std::string properties_;
};

Result<> check_qos(std::int64_t qos);
Result<> check_topic(const std::string& topic);

}  // namespace weir::cli
