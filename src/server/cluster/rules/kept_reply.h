#pragma once

#include <condition_variable>
#include <mutex>

#include "base/time.h"
#include "net/http_server.h"

namespace weir::server {

// Keeps an answer whole, for a request that came from another node.
class KeptReply final : public net::HttpReply {
 public:
  // Nothing if it is too long, or does not end in time.
  std::optional<net::HttpResponse> wait(Micros longest) {
    std::unique_lock lock(mutex_);
    gone_ |= !changed_.wait_for(lock, std::chrono::microseconds(longest), [this] { return ended_ || gone_; });
    return gone_ ? std::nullopt : std::optional(response_);
  }

  void send(const net::HttpResponse& response) override {
    begin_stream(response);
    end_stream();
  }
  void begin_stream(const net::HttpResponse& head) override {
    const std::lock_guard lock(mutex_);
    response_ = head;
  }
  Written write(std::string_view bytes) override {
    constexpr std::size_t kMaxBytes = std::size_t{32} << 20;
    const std::lock_guard lock(mutex_);
    gone_ |= response_.body.size() + bytes.size() > kMaxBytes;
    gone_ ? changed_.notify_one() : void(response_.body += bytes);
    return gone_ ? Written::kGone : Written::kYes;
  }
  bool write_waiting(std::string_view bytes) override { return write(bytes) == Written::kYes; }
  void end_stream() override {
    const std::lock_guard lock(mutex_);
    ended_ = true;
    changed_.notify_one();
  }
  bool gone() const override {
    const std::lock_guard lock(mutex_);
    return gone_;
  }
  void on_gone(std::function<void()>) override {}

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  net::HttpResponse response_;
  bool ended_ = false, gone_ = false;
};

}  // namespace weir::server
