#include "net/broker_socket.h"

#include <sys/socket.h>

#include <cerrno>
#include <system_error>

namespace weir::net {
namespace {

// Pongs and the like, for a peer that asks for them without reading.
constexpr std::size_t kMaxUnsentReplyBytes = 1 << 20;

bool would_block() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Result<std::size_t> BrokerSocket::read(std::span<char> room) {
  const ssize_t size = recv(fd(), room.data(), room.size(), 0);
  if (size == 0) return fail("it closed the connection");
  if (size < 0) {
    if (would_block()) return 0;
    return fail("{}", std::generic_category().message(errno));
  }
  const std::string_view bytes(room.data(), size);
  if (layer_) return unwrap(bytes).map([] { return std::size_t{0}; });
  if (kept_.empty()) return (fresh_ = bytes).size();
  kept_.append(bytes);
  return 0;
}

Result<> BrokerSocket::unwrap(std::string_view bytes) {
  std::string plain;
  std::string replies;
  Result<> status = layer_->receive(bytes, plain, replies);
  kept_.append(plain);
  unsent_.append(replies);
  unsent_replies_ += replies.size();
  flush();
  if (unsent_replies_ > kMaxUnsentReplyBytes) return fail("it has stopped reading");
  return status;
}

void BrokerSocket::consume(std::size_t count) {
  if (count == 0 && !kept_.empty()) return;
  broker::Buffer rest;
  rest.append(input().substr(count));
  kept_ = std::move(rest);
  fresh_ = {};
}

bool BrokerSocket::discard(std::span<char> room) {
  const ssize_t size = recv(fd(), room.data(), room.size(), 0);
  return size > 0 || (size < 0 && would_block());
}

void BrokerSocket::write(broker::Buffer bytes) {
  if (layer_) {
    std::string wrapped;
    layer_->send(bytes.view(), wrapped);
    unsent_.append(wrapped);
  } else if (unsent_.empty()) {
    unsent_ = std::move(bytes);
  } else {
    unsent_.append(bytes.view());
  }
}

void BrokerSocket::say_goodbye() {
  std::string goodbye;
  if (layer_) layer_->finish(goodbye);
  unsent_.append(goodbye);
}

bool BrokerSocket::flush() {
  if (unsent_.empty()) return false;
  const std::string_view rest = unsent_.view().substr(sent_);
  const ssize_t size = send(fd(), rest.data(), rest.size(), MSG_NOSIGNAL);
  if (size < 0 && would_block()) return false;
  sent_ += size < 0 ? rest.size() : size;
  if (sent_ == unsent_.size()) {
    unsent_ = {};
    sent_ = unsent_replies_ = 0;
  }
  return true;
}

}  // namespace weir::net
