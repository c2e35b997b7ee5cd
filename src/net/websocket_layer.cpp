#include <wslay/wslay.h>

#include "base/check.h"
#include "net/layer.h"
#include "net/websocket_upgrade.h"

namespace weir::net {
namespace {

constexpr std::size_t kMaxRequestBytes = 16 << 10;

// Frames are passed on as they arrive: MQTT has its own framing and its own size limit.
class WebSocketLayer final : public Layer {
 public:
  Result<> receive(std::string_view bytes, std::string& up, std::string& down) override {
    if (context_) return receive_frames(bytes, up, down);
    const std::size_t searched = request_.size() - std::min<std::size_t>(request_.size(), 3);
    request_.append(bytes);
    const std::size_t end = request_.find("\r\n\r\n", searched);
    if (!std::string_view("GET ").starts_with(std::string_view(request_).substr(0, 4))) {
      return refuse(down, "this listener expects WebSocket");
    }
    if (std::min(end, request_.size()) > kMaxRequestBytes)
      return refuse(down, "the WebSocket request is too long");
    if (end == std::string::npos) return {};
    const std::string received = std::move(request_);
    const Result<std::string> response = accept_websocket(std::string_view(received).substr(0, end + 4));
    if (!response) return refuse(down, response.error().message);
    down += *response;
    open();
    return receive_frames(std::string_view(received).substr(end + 4), up, down);
  }

  void send(std::string_view bytes, std::string& down) override {
    if (!context_ || bytes.empty()) return;
    const wslay_event_msg message{WSLAY_BINARY_FRAME, reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                  bytes.size()};
    wslay_event_queue_msg(context_.get(), &message);
    flush(down);
  }

  void finish(std::string& down) override {
    if (!context_) return;
    wslay_event_queue_close(context_.get(), WSLAY_CODE_NORMAL_CLOSURE, nullptr, 0);
    flush(down);
  }

 private:
  static Failure refuse(std::string& down, std::string_view why) {
    down += fmt::format(
        "HTTP/1.1 400 Bad Request\r\nSec-WebSocket-Version: 13\r\nContent-Type: text/plain\r\n"
        "Content-Length: {}\r\nConnection: close\r\n\r\n{}\n",
        why.size() + 1, why);
    return fail("{}", why);
  }

  static WebSocketLayer& self(void* user) { return *static_cast<WebSocketLayer*>(user); }

  void open() {
    wslay_event_callbacks callbacks{};
    callbacks.recv_callback = [](auto* context, std::uint8_t* data, std::size_t size, int, void* user) {
      const std::size_t copied = self(user).in_.copy(reinterpret_cast<char*>(data), size);
      self(user).in_.remove_prefix(copied);
      if (copied == 0) wslay_event_set_error(context, WSLAY_ERR_WOULDBLOCK);
      return copied == 0 ? ssize_t{-1} : static_cast<ssize_t>(copied);
    };
    callbacks.send_callback = [](auto*, const std::uint8_t* data, std::size_t size, int, void* user) {
      self(user).down_->append(reinterpret_cast<const char*>(data), size);
      return static_cast<ssize_t>(size);
    };
    callbacks.on_frame_recv_start_callback = [](auto*, const wslay_event_on_frame_recv_start_arg* frame,
                                                void* user) {
      self(user).saw_text_ |= frame->opcode == WSLAY_TEXT_FRAME;
      self(user).in_data_frame_ = !wslay_is_ctrl_frame(frame->opcode) && !self(user).saw_text_;
    };
    callbacks.on_frame_recv_chunk_callback = [](auto*, const wslay_event_on_frame_recv_chunk_arg* chunk,
                                                void* user) {
      if (self(user).in_data_frame_)
        self(user).up_->append(reinterpret_cast<const char*>(chunk->data), chunk->data_length);
    };
    wslay_event_context_ptr made = nullptr;
    WEIR_CHECK(wslay_event_context_server_init(&made, &callbacks, this) == 0);
    context_.reset(made);
    wslay_event_config_set_no_buffering(made, 1);
  }

  Result<> receive_frames(std::string_view bytes, std::string& up, std::string& down) {
    in_ = bytes;
    up_ = &up;
    const bool decoded = wslay_event_recv(context_.get()) == 0;
    flush(down);
    if (saw_text_) return fail("MQTT must be sent in binary WebSocket frames");
    if (wslay_event_get_close_received(context_.get()) != 0) return fail("it closed the connection");
    if (!decoded || wslay_event_want_read(context_.get()) == 0) return fail("a WebSocket frame is malformed");
    return {};
  }

  void flush(std::string& down) {
    down_ = &down;
    wslay_event_send(context_.get());
  }

  std::string request_;
  std::unique_ptr<wslay_event_context, decltype(&wslay_event_context_free)> context_{
      nullptr, wslay_event_context_free};
  std::string_view in_;
  std::string* up_ = nullptr;
  std::string* down_ = nullptr;
  bool in_data_frame_ = false;
  bool saw_text_ = false;
};

}  // namespace

std::unique_ptr<Layer> make_websocket_layer() { return std::make_unique<WebSocketLayer>(); }

}  // namespace weir::net
