#include "mqtt/encode.h"

namespace weir::mqtt {
namespace {

// Collects a packet's body, whose length must be written before it.
class Body : public WireWriter {
 public:
  Body(std::string& out, Version version)
      : WireWriter(out), out_(out), start_(out.size()), version_(version) {}

  void properties(Properties properties) {
    if (version_ != Version::k5) return;
    varint(properties.bytes.size());
    bytes(properties.bytes);
  }
  void optional_tail(Reason reason, Properties tail) {
    if (version_ != Version::k5 || (reason == Reason::kSuccess && tail.bytes.empty())) return;
    byte(static_cast<unsigned>(reason));
    if (!tail.bytes.empty()) properties(tail);
  }
  void finish(PacketType type) {
    const bool flagged =
        type == PacketType::kPubrel || type == PacketType::kSubscribe || type == PacketType::kUnsubscribe;
    std::string header;
    WireWriter writer(header);
    writer.byte(static_cast<unsigned>(type) << 4 | (flagged ? 2 : 0));
    writer.varint(out_.size() - start_);
    out_.insert(start_, header);
  }

 private:
  std::string& out_;
  std::size_t start_;
  Version version_;
};

unsigned connect_flags(const Connect& connect) {
  unsigned flags =
      (connect.clean_start ? 2 : 0) | (connect.username ? 0x80 : 0) | (connect.password ? 0x40 : 0);
  if (connect.will) flags |= 4 | connect.will->qos << 3 | (connect.will->retain ? 0x20 : 0);
  return flags;
}

unsigned old_connack_code(Reason reason) {
  switch (reason) {
    case Reason::kSuccess: return 0;
    case Reason::kUnsupportedVersion: return 1;
    case Reason::kClientIdNotValid: return 2;
    case Reason::kBadCredentials: return 4;
    case Reason::kNotAuthorized: return 5;
    default: return 3;
  }
}

unsigned option_bits(const SubscriptionOptions& options, Version version) {
  if (version != Version::k5) return options.qos;
  return options.qos | (options.no_local ? 4 : 0) | (options.retain_as_published ? 8 : 0) |
         static_cast<unsigned>(options.retain_handling) << 4;
}

}  // namespace

void encode(std::string& out, const Connect& connect) {
  Body body(out, connect.version);
  body.string(connect.version == Version::k31 ? "MQIsdp" : "MQTT");
  body.byte(static_cast<unsigned>(connect.version) | (connect.from_bridge ? 0x80 : 0));
  body.byte(connect_flags(connect));
  body.two_bytes(connect.keep_alive_seconds);
  body.properties(connect.properties);
  body.string(connect.client_id);
  if (connect.will) {
    body.properties(connect.will->properties);
    body.string(connect.will->topic);
    body.string(connect.will->payload);
  }
  if (connect.username) body.string(*connect.username);
  if (connect.password) body.string(*connect.password);
  body.finish(PacketType::kConnect);
}

void encode(std::string& out, const Connack& connack, Version version) {
  Body body(out, version);
  body.byte(connack.session_present && version != Version::k31 ? 1 : 0);
  body.byte(version == Version::k5 ? static_cast<unsigned>(connack.reason)
                                   : old_connack_code(connack.reason));
  body.properties(connack.properties);
  body.finish(PacketType::kConnack);
}

void encode(std::string& out, const Publish& publish, Version version) {
  const std::size_t start = out.size();
  out.resize(start + encoded_size(publish, version));
  put_bytes(put_publish_head(out.data() + start, publish, version), publish.payload);
}

void encode(std::string& out, const Ack& ack, Version version) {
  Body body(out, version);
  body.two_bytes(ack.packet_id);
  body.optional_tail(ack.reason, ack.properties);
  body.finish(ack.type);
}

void encode(std::string& out, const Subscribe& subscribe, Version version) {
  Body body(out, version);
  body.two_bytes(subscribe.packet_id);
  body.properties(subscribe.properties);
  for (const Subscribe::Filter& filter : subscribe.filters) {
    body.string(filter.text);
    if (subscribe.type == PacketType::kSubscribe) body.byte(option_bits(filter.options, version));
  }
  body.finish(subscribe.type);
}

void encode(std::string& out, const Suback& suback, Version version) {
  Body body(out, version);
  body.two_bytes(suback.packet_id);
  body.properties(suback.properties);
  if (version == Version::k5 || suback.type == PacketType::kSuback) {
    for (const Reason reason : suback.reasons) {
      const bool has_code = version == Version::k5 || !is_failure(reason);
      body.byte(static_cast<unsigned>(has_code ? reason : Reason::kUnspecifiedError));
    }
  }
  body.finish(suback.type);
}

void encode(std::string& out, const Disconnect& disconnect, Version version) {
  Body body(out, version);
  body.optional_tail(disconnect.reason, disconnect.properties);
  body.finish(PacketType::kDisconnect);
}

}  // namespace weir::mqtt
