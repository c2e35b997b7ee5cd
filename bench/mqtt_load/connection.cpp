#include "connection.h"

#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <system_error>

#include "mqtt/encode.h"

namespace weir::load {
namespace {

struct Stamp {
  Nanos sent;
  std::uint32_t publisher;
  std::uint32_t number;
};

template <typename T>
T expect(mqtt::Decoded<T> decoded) {
  if (!decoded)
    throw std::runtime_error(fmt::format("bad packet from the broker: {}", decoded.error().detail));
  return std::move(*decoded);
}

}  // namespace

Nanos read_clock(clockid_t clock) {
  timespec now{};
  if (clock_gettime(clock, &now) != 0)
    throw std::runtime_error("cannot read a clock (has the broker exited?)");
  return now.tv_sec * kNanosPerSecond + now.tv_nsec;
}

double Tally::percentile_us(double fraction) {
  if (latencies_us.empty()) return 0;
  const auto at = latencies_us.begin() + static_cast<std::ptrdiff_t>(fraction * (latencies_us.size() - 1));
  std::ranges::nth_element(latencies_us, at);
  return *at;
}

Connection::Connection(const Flags& flags, Totals& totals, const std::string& client_id, bool persistent,
                       int receive_buffer)
    : flags_(flags), totals_(totals), socket_(socket(AF_INET, SOCK_STREAM, 0)), window_(flags.inflight) {
  const int on = 1;
  const timeval connect_limit{10, 0};
  setsockopt(fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(fd(), SOL_SOCKET, SO_SNDTIMEO, &connect_limit, sizeof connect_limit);
  if (receive_buffer > 0) setsockopt(fd(), SOL_SOCKET, SO_RCVBUF, &receive_buffer, sizeof receive_buffer);
  if (!socket_ || connect(fd(), reinterpret_cast<const sockaddr*>(&flags.broker), sizeof flags.broker) != 0) {
    throw std::system_error(errno, std::generic_category(), "connect");
  }
  constexpr int kLongerThanAnyRunSeconds = 3600;
  std::string properties;
  if (persistent) mqtt::add_property(properties, mqtt::Property::kSessionExpiry, kLongerThanAnyRunSeconds);
  mqtt::encode(
      out_, mqtt::Connect{
                flags.version, client_id, !persistent, kLongerThanAnyRunSeconds, {}, {}, {}, {properties}});
  await_reply();
}

void Connection::subscribe(std::string_view filter) {
  const mqtt::SubscriptionOptions options{static_cast<std::uint8_t>(flags_.qos)};
  mqtt::encode(out_,
               mqtt::Subscribe{
                   mqtt::PacketType::kSubscribe, static_cast<std::uint16_t>(replies_), {{filter, options}}},
               flags_.version);
  await_reply();
}

void Connection::await_reply() {
  const Nanos deadline = read_clock() + 10 * kNanosPerSecond;
  for (const std::int64_t before = replies_; replies_ == before; receive()) {
    flush();
    if (!socket_ || read_clock() > deadline)
      throw std::runtime_error("the broker closed or ignored a handshake");
    pollfd readable{fd(), POLLIN, 0};
    poll(&readable, 1, 100);
  }
}

void Connection::prepare_publisher(std::string_view topic, std::uint32_t index, std::int64_t fan_out) {
  const std::string payload(flags_.size, 'x');
  mqtt::encode(frame_, mqtt::Publish{topic, payload, {}, 0, static_cast<std::uint8_t>(flags_.qos)},
               flags_.version);
  index_ = index;
  fan_out_ = fan_out;
}

void Connection::publish(Tally& tally, Nanos now) {
  char* payload = frame_.data() + frame_.size() - flags_.size;
  const Stamp stamp{now, index_, static_cast<std::uint32_t>(sent_)};
  std::memcpy(payload, &stamp, sizeof stamp);
  if (flags_.qos > 0)
    mqtt::put_two_bytes(payload - (flags_.version == mqtt::Version::k5 ? 3 : 2), sent_ % 65535 + 1);
  out_ += frame_;
  ++sent_;
  unacked_ += flags_.qos;
  ++tally.sent;
  tally.owed += fan_out_;
  totals_.last_progress = now;
}

void Connection::flush() {
  if (!socket_ || out_.empty()) return;
  const ssize_t size = send(fd(), out_.data(), out_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (size > 0) {
    out_.erase(0, size);
  } else if (errno != EAGAIN) {
    drop();
  }
}

void Connection::receive(std::int64_t limit) {
  static std::array<char, 1 << 17> buffer;
  if (!socket_ || limit <= 0) return;
  const ssize_t size = recv(fd(), buffer.data(), std::min<std::int64_t>(limit, buffer.size()), MSG_DONTWAIT);
  if (size < 0 && errno == EAGAIN) return;
  if (size <= 0) return drop();
  bytes_read_ += size;
  totals_.last_progress = read_clock();
  std::string_view rest = in_.append(buffer.data(), size);
  for (mqtt::Frame frame; (frame = expect(mqtt::next_frame(rest, mqtt::kLargestPacketBytes))).complete;) {
    on_packet(frame);
    rest.remove_prefix(frame.size);
  }
  in_.erase(0, in_.size() - rest.size());
}

void Connection::on_packet(const mqtt::Frame& frame) {
  const mqtt::Version version = flags_.version;
  if (frame.type == mqtt::PacketType::kPublish) {
    on_publish(expect(mqtt::decode_publish(frame, version)));
  } else if (frame.type == mqtt::PacketType::kPuback) {
    --unacked_;
    ++(mqtt::is_failure(expect(mqtt::decode_ack(frame, version)).reason) ? totals_.refused : totals_.acked);
  } else if (frame.type == mqtt::PacketType::kConnack) {
    const mqtt::Connack connack = expect(mqtt::decode_connack(frame, version));
    if (mqtt::is_failure(connack.reason))
      throw std::runtime_error(fmt::format("connection refused: {}", describe(connack.reason)));
    window_ = std::min<std::int64_t>(
        window_, connack.properties.number(mqtt::Property::kReceiveMaximum).value_or(65535));
    ++replies_;
  } else if (frame.type == mqtt::PacketType::kSuback) {
    if (expect(mqtt::decode_suback(frame, version)).reasons !=
        std::vector{static_cast<mqtt::Reason>(flags_.qos)}) {
      throw std::runtime_error("subscription refused or downgraded");
    }
    ++replies_;
  }
}

void Connection::on_publish(const mqtt::Publish& publish) {
  if (publish.qos > 0) {
    std::array<char, mqtt::kPlainAckBytes> ack{};
    mqtt::put_plain_ack(ack.data(), mqtt::PacketType::kPuback, publish.packet_id);
    out_.append(ack.data(), ack.size());
  }
  Stamp stamp{};
  if (publish.payload.copy(reinterpret_cast<char*>(&stamp), sizeof stamp) != sizeof stamp ||
      stamp.publisher > 10'000 || stamp.number > 1'000'000'000) {
    throw std::runtime_error("received a message that mqtt_load did not send");
  }
  if (seen_.size() <= stamp.publisher) seen_.resize(stamp.publisher + 1);
  std::vector<bool>& seen = seen_[stamp.publisher];
  if (seen.size() <= stamp.number) seen.resize(stamp.number + 4096);
  if (seen[stamp.number]) {
    ++totals_.duplicates;
    return;
  }
  seen[stamp.number] = true;
  Tally& tally = publish.topic == kUrgentTopic ? totals_.urgent : totals_.bulk;
  ++tally.delivered;
  tally.latencies_us.push_back(static_cast<float>(totals_.last_progress - stamp.sent) / 1e3F);
}

void Connection::drop() {
  socket_ = Descriptor();
  ++totals_.disconnects;
}

}  // namespace weir::load
