#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "net/http_server.h"

namespace weir::net {

// The bytes of one response, on their way from any thread to the connection's.
class HttpOutput final : public HttpReply {
 public:
  struct Framing {
    bool keep_alive = false;
    bool chunked = true;    // HTTP/1.0 ends a stream by closing instead.
    bool with_body = true;  // Not for HEAD.
  };

  // `wake` is called under the lock when there is something new to take, and never after close().
  HttpOutput(Framing framing, std::size_t buffer_bytes, std::function<void()> wake)
      : framing_(framing), buffer_bytes_(buffer_bytes), wake_(std::move(wake)) {}

  // The handler's share of `output`, which completes the response when the last copy goes.
  static std::shared_ptr<HttpReply> reply_for(std::shared_ptr<HttpOutput> output);

  void send(const HttpResponse& response) override;
  void begin_stream(const HttpResponse& head) override;
  Written write(std::string_view bytes) override;
  bool write_waiting(std::string_view bytes) override;
  void end_stream() override;
  bool gone() const override;
  void on_gone(std::function<void()> callback) override;

  // For the connection. Moves the waiting bytes to `out`; true if no more will follow.
  bool take(std::string& out);
  // Lets go of the connection, and tells the handler if it had not finished.
  void close();

 private:
  enum class Stage { kUnanswered, kStreaming, kComplete, kGone };

  std::string head_of(const HttpResponse& response, std::string_view length_field) const;
  void append(std::string_view bytes);
  void append_chunk(std::string_view bytes);
  bool has_room() const { return waiting_.size() < buffer_bytes_; }

  const Framing framing_;
  const std::size_t buffer_bytes_;
  mutable std::mutex mutex_;
  std::condition_variable drained_;
  Stage stage_ = Stage::kUnanswered;
  std::string waiting_;
  std::function<void()> wake_;
  std::function<void()> on_gone_;
};

// "Not Found" for 404.
std::string_view http_status_text(int status);

}  // namespace weir::net
