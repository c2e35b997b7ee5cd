#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "net/address.h"
#include "net/tls_context.h"

namespace weir::net {

using HttpFields = std::vector<std::pair<std::string, std::string>>;

struct HttpRequest {
  std::string method;
  std::string path;  // Percent-decoded, without the query.
  HttpFields query;  // Percent-decoded. A '+' stays one, since topic filters are full of them.
  HttpFields headers;
  std::string body;
  bool from_loopback = false;

  // The first of that name; a header's in any letter case.
  std::optional<std::string_view> header(std::string_view name) const;
  std::optional<std::string_view> parameter(std::string_view name) const;
};

struct HttpResponse {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
  HttpFields headers;
};

// The way to answer one request, at any time and from any thread, also after the server has stopped.
// Letting go of it ends a stream, or answers 500 if nothing was sent.
class HttpReply {
 public:
  enum class Written { kYes, kFull, kGone };

  virtual ~HttpReply() = default;

  virtual void send(const HttpResponse& response) = 0;

  // Starts a chunked response, with the body of `head` as its first chunk.
  virtual void begin_stream(const HttpResponse& head) = 0;
  // Takes all of the bytes or none: none while `stream_buffer_bytes` wait for the client. Never blocks.
  virtual Written write(std::string_view bytes) = 0;
  // Waits for room instead, so not for the server's own thread. False if the client has gone.
  virtual bool write_waiting(std::string_view bytes) = 0;
  virtual void end_stream() = 0;

  // Whether the connection closed before the answer was complete.
  virtual bool gone() const = 0;
  // Called at most once, on the server's thread, or at once if the client has gone already.
  virtual void on_gone(std::function<void()> callback) = 0;
};

// Runs on the server's one thread, so it hands slow work to another.
using HttpHandler = std::function<void(const HttpRequest&, std::shared_ptr<HttpReply>)>;

struct HttpOptions {
  Address address;
  TlsContext tls;  // Null for plain HTTP.
  std::size_t max_connections = 256;
  std::size_t max_header_bytes = 16 << 10;
  std::size_t max_body_bytes = 4 << 20;
  std::size_t stream_buffer_bytes = 4 << 20;
  Micros request_timeout = 30 * kSecond;  // To send a whole request.
  Micros write_timeout = 60 * kSecond;    // For a client that reads nothing.
};

// HTTP/1.1 on a thread of its own, which the destructor stops.
class HttpServer {
 public:
  static Result<std::unique_ptr<HttpServer>> start(HttpOptions options, HttpHandler handler);
  virtual ~HttpServer() = default;

  virtual Address address() const = 0;           // With the real port, if 0 was asked for.
  virtual void replace_tls(TlsContext tls) = 0;  // For connections still to come.
};

}  // namespace weir::net
