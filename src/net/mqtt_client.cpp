#include "net/mqtt_client.h"

#include <poll.h>

#include <algorithm>
#include <array>

#include "net/waker.h"

namespace weir::net {
namespace {

constexpr int kReadsPerExchange = 16;
constexpr Micros kCancelCheck = 200 * kMillisecond;

}  // namespace

Result<> MqttClient::connect(Options options) {
  Result<> opened = open(options);
  if (!opened && session_ && session_->version_refused() && options.connect.version == mqtt::Version::k5) {
    options.connect.version = mqtt::Version::k311;
    opened = open(options);
  }
  if (!opened) return fail("cannot connect to {}: {}", options.url.origin(), opened.error().message);
  return {};
}

Result<> MqttClient::open(const Options& options) {
  *this = {};
  socket_ = WEIR_TRY(ClientSocket::connect(options.url, options.tls, options.cancelled));
  session_ = std::make_unique<mqtt::ClientSession>(options.connect, options.events, monotonic_now());
  while (!session_->connected()) {
    if (options.cancelled()) return fail("stopped");
    WEIR_TRY(exchange(monotonic_now() + kCancelCheck));
  }
  return {};
}

// True if anything was sent.
Result<bool> MqttClient::flush() {
  bool progressed = false;
  while (unsent_bytes() > 0) {
    if (sent_ == sending_.size()) {
      sending_ = session_->take_output(monotonic_now());
      sent_ = 0;
    }
    const std::size_t count = WEIR_TRY(socket_->send(std::string_view(sending_).substr(sent_)));
    // Room in a full socket means that the far side is receiving, however slowly.
    if (std::exchange(blocked_, count == 0) && count > 0) session_->note_life(monotonic_now());
    if (count == 0) break;
    sent_ += count;
    progressed = true;
  }
  return progressed;
}

Result<> MqttClient::read() {
  std::array<char, 64 << 10> block;
  for (int i = 0; i < kReadsPerExchange; ++i) {
    const std::size_t count = WEIR_TRY(socket_->receive(block));
    may_have_input_ = count > 0;
    if (count == 0) break;
    WEIR_TRY(session_->receive({block.data(), count}, monotonic_now()));
  }
  return {};
}

Result<> MqttClient::exchange(Instant deadline, int other_fd) {
  const Result<bool> progressed = flush();
  if (progressed && !*progressed && !may_have_input_) {
    std::array<pollfd, 2> waiting{
        {{socket_->fd(), static_cast<short>(blocked_ ? POLLIN | POLLOUT : POLLIN), 0},
         {other_fd, POLLIN, 0}}};
    ::poll(waiting.data(), waiting.size(), poll_timeout_ms(std::min(deadline, session_->deadline())));
  }
  WEIR_TRY(read());  // Even after a failed send, since the server may have said why it closed.
  if (!progressed) return Failure(progressed.error());
  return session_->advance(monotonic_now());
}

Result<> MqttClient::close(Instant deadline) {
  session_->disconnect();
  while (monotonic_now() < deadline) {
    const Result<> exchanged = exchange(deadline);
    if (!exchanged) return unsent_bytes() == 0 && !session_->was_disconnected() ? Result<>() : exchanged;
  }
  if (unsent_bytes() > 0) return fail("the server stopped reading before all was sent");
  return {};
}

}  // namespace weir::net
