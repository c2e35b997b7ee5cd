#include "cli/broker_options.h"

#include <cstdlib>

#include "access/secret.h"
#include "cli/interrupt.h"
#include "mqtt/topic.h"
#include "mqtt/wire.h"

namespace weir::cli {
namespace {

Result<mqtt::Version> parse_version(const std::string& text) {
  if (text == "5" || text == "mqttv5") return mqtt::Version::k5;
  if (text == "311" || text == "3.1.1" || text == "mqttv311") return mqtt::Version::k311;
  return fail("-V must be 5 or 311, not '{}'", text);
}

}  // namespace

Result<> check_qos(std::int64_t qos) {
  if (qos < 0 || qos > 2) return fail("a QoS is 0, 1 or 2, not {}", qos);
  return {};
}

Result<> check_topic(const std::string& topic) {
  if (mqtt::is_valid_topic(topic)) return {};
  return fail("cannot publish to '{}': a topic is UTF-8 text with no '+' or '#'", topic);
}

void BrokerOptions::add_to(std::vector<Option>& options) {
  options.insert(
      options.end(),
      {{"--mqtt", &address, "The broker, as HOST:PORT or mqtt[s]://HOST[:PORT] (default 127.0.0.1:1883)"},
       {"-h,--host", &host, "The broker's host"},
       {"-p,--port", &port, "The broker's port"},
       {"-i,--id", &client_id, "Client identifier (default: a random one)"},
       {"-u,--username", &username, "User name"},
       {"-P,--pw", &password, "Password (default: WEIR_MQTT_PASSWORD)"},
       {"-V,--protocol-version", &version, "5 (the default) or 311"},
       {"-k,--keepalive", &keep_alive_seconds, "Keep-alive in seconds (default 60)"},
       {"-c,--disable-clean-session", &persistent, "Keep the session on the broker; needs -i"},
       {"-x,--session-expiry", &session_expiry_seconds, "Seconds to keep it for (default: for ever with -c)"},
       {"--will-topic", &will_topic, "Where the broker publishes if this client vanishes"},
       {"--will-payload", &will_payload, "What it publishes"},
       {"--will-qos", &will_qos, "At which QoS"},
       {"--will-retain", &will_retain, "Retain the will"},
       {"--cafile", &tls.ca, "Use TLS, and trust only this CA"},
       {"--cert", &tls.cert, "This client's certificate"},
       {"--key", &tls.key, "Its private key"}});
}

Result<net::Url> BrokerOptions::url() const {
  if (!address.empty() && (!host.empty() || port != 0)) return fail("give --mqtt, or -h and -p, not both");
  if (port < 0 || port > 65535) return fail("a port is from 1 to 65535, not {}", port);
  const bool secure = tls != net::TlsFiles{} || port == 8883;
  std::string text = address;
  if (text.empty()) {
    const std::int64_t default_port = secure ? 8883 : 1883;
    text = net::Address{host.empty() ? "127.0.0.1" : host,
                        static_cast<std::uint16_t>(port ? port : default_port)}
               .text();
  }
  if (text.find("://") == std::string::npos) text.insert(0, secure ? "mqtts://" : "mqtt://");
  net::Url parsed = WEIR_TRY(net::parse_url(text));
  if (parsed.is_http() || parsed.has_credentials || parsed.path.size() > 1) {
    return fail("--mqtt takes HOST:PORT, mqtt://HOST[:PORT] or mqtts://HOST[:PORT]");
  }
  if (secure && !parsed.is_secure()) return fail("--cafile, --cert and --key need mqtts://");
  return parsed;
}

Result<> BrokerOptions::check_values() const {
  if (keep_alive_seconds < 0 || keep_alive_seconds > 65535) return fail("-k must be from 0 to 65535");
  if (session_expiry_seconds < -1 || session_expiry_seconds > mqtt::kNeverExpires) {
    return fail("-x must be from 0 to {}", mqtt::kNeverExpires);
  }
  if (persistent && client_id.empty()) return fail("-c needs a client identifier from -i");
  if (tls.cert.empty() != tls.key.empty()) return fail("--cert and --key go together");
  for (const std::string* text : {&client_id, &username, &password, &will_payload}) {
    if (text->size() > mqtt::kMaxStringBytes)
      return fail("MQTT allows 65535 bytes in a name, password or will");
  }
  if (!will_topic.empty()) WEIR_TRY(check_topic(will_topic));
  WEIR_TRY(net::load_tls_context(tls));
  return check_qos(will_qos);
}

Result<net::MqttClient::Options> BrokerOptions::resolve() {
  if (const char* variable = std::getenv("WEIR_MQTT_PASSWORD"); variable && password.empty())
    password = variable;
  WEIR_TRY(check_values());
  if (client_id.empty()) client_id = "weir" + access::random_hex(8);
  if (session_expiry_seconds >= 0 || persistent) {
    // The default of -1 converts to MQTT's "never".
    mqtt::add_property(properties_, mqtt::Property::kSessionExpiry,
                       static_cast<std::uint32_t>(session_expiry_seconds));
  }

  net::MqttClient::Options options{.tls = tls, .cancelled = interrupted};
  options.url = WEIR_TRY(url());
  mqtt::Connect& connect = options.connect;
  connect.version = WEIR_TRY(parse_version(version));
  connect.client_id = client_id;
  connect.clean_start = !persistent;
  connect.keep_alive_seconds = static_cast<std::uint16_t>(keep_alive_seconds);
  connect.properties = {properties_};
  if (!username.empty()) connect.username = username;
  if (!username.empty() && !password.empty()) connect.password = password;
  if (!will_topic.empty()) {
    connect.will = {.topic = will_topic,
                    .payload = will_payload,
                    .qos = static_cast<std::uint8_t>(will_qos),
                    .retain = will_retain};
  }
  return options;
}

}  // namespace weir::cli
