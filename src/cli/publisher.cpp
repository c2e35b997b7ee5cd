#include "cli/publisher.h"

#include <poll.h>

#include "mqtt/encode.h"

namespace weir::cli {
namespace {

constexpr std::size_t kMaxUnsentBytes = 256 << 10;
constexpr Micros kCloseTimeout = 30 * kSecond;

bool is_readable(int fd) {
  pollfd input{fd, POLLIN, 0};
  return ::poll(&input, 1, 0) != 0;
}

}  // namespace

Result<> Publisher::connect(net::MqttClient::Options options) {
  options.events.on_published = [this](std::uint16_t, mqtt::Reason reason) {
    if (is_failure(reason)) accepted_ = fail("the broker refused a message: {}", describe(reason));
  };
  return client_.connect(std::move(options));
}

Result<> Publisher::exchange(Instant deadline, int other_fd) {
  const Result<> exchanged = client_.exchange(deadline, other_fd);
  return accepted_ ? exchanged : accepted_;
}

Result<> Publisher::publish(const mqtt::Publish& publish) {
  mqtt::ClientSession& session = client_.session();
  const mqtt::ServerTerms& terms = session.terms();
  if (const std::size_t size = encoded_size(publish, session.version()); size > terms.maximum_packet_size) {
    return fail("a packet of {} bytes is over the broker's limit of {}", size, terms.maximum_packet_size);
  }
  if (publish.qos > terms.maximum_qos) return fail("the broker takes no QoS above {}", terms.maximum_qos);
  while (!session.can_publish(publish.qos) || client_.unsent_bytes() > kMaxUnsentBytes) WEIR_TRY(exchange());
  session.publish(publish);
  return {};
}

Result<> Publisher::wait_until(Instant deadline) {
  while (monotonic_now() < deadline) WEIR_TRY(exchange(deadline));
  return {};
}

Result<> Publisher::wait_for_input(int fd) {
  do {
    WEIR_TRY(exchange(kNever, fd));
  } while (!is_readable(fd));
  return {};
}

Result<> Publisher::finish() {
  while (client_.session().in_flight() > 0 || client_.unsent_bytes() > 0) WEIR_TRY(exchange());
  return client_.close(monotonic_now() + kCloseTimeout);
}

}  // namespace weir::cli
