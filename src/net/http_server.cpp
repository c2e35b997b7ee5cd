#include "net/http_server.h"

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <set>
#include <thread>

#include "base/text.h"
#include "net/http_output.h"
#include "net/url.h"

namespace weir::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

HttpFields parse_query(std::string_view query) {
  HttpFields fields;
  while (!query.empty()) {
    const std::string_view field = query.substr(0, query.find('&'));
    const std::string_view name = field.substr(0, field.find('='));
    fields.emplace_back(percent_decode(name),
                        percent_decode(field.substr(std::min(name.size() + 1, field.size()))));
    query.remove_prefix(std::min(field.size() + 1, query.size()));
  }
  return fields;
}

HttpRequest to_request(http::request<http::string_body> message) {
  HttpRequest request;
  request.method = std::string(message.method_string());
  const std::string target(message.target());
  const std::size_t mark = target.find('?');
  request.path = percent_decode(target.substr(0, mark));
  if (mark != std::string::npos) request.query = parse_query(target.substr(mark + 1));
  for (const auto& field : message) {
    request.headers.emplace_back(std::string(field.name_string()), std::string(field.value()));
  }
  request.body = std::move(message.body());
  return request;
}

class Connection;

struct Shared {
  HttpOptions options;
  HttpHandler handler;
  std::set<Connection*> connections;
};

// A read is always outstanding, which is how a client that leaves mid-answer is noticed.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(asio::io_context& io, tcp::socket socket, Shared& server)
      : io_(io), server_(server), socket_(std::move(socket)), timer_(io) {}

  void start() {
    server_.connections.insert(this);
    error_code error;
    from_loopback_ = is_loopback(socket_.remote_endpoint(error).address().to_string());
    socket_.set_option(tcp::no_delay(true), error);
    await_request();
    if (!server_.options.tls) return read();
    SSL_CTX_up_ref(server_.options.tls.get());
    asio::ssl::context context(server_.options.tls.get());
    tls_.emplace(socket_, context);
    tls_->async_handshake(asio::ssl::stream_base::server, [self = shared_from_this()](error_code failed) {
      failed ? self->close() : self->read();
    });
  }

  void close() {
    if (server_.connections.erase(this) == 0) return;
    error_code ignored;
    socket_.close(ignored);
    timer_.cancel();
    if (output_) std::exchange(output_, nullptr)->close();
  }

 private:
  // One handler type for every operation keeps the templates, and the compile time, small.
  using Completion = std::function<void(error_code, std::size_t)>;

  Completion then(void (Connection::*next)(std::size_t)) {
    return [self = shared_from_this(), next](error_code error, std::size_t bytes) {
      error || !self->socket_.is_open() ? self->close() : (*self.*next)(bytes);
    };
  }

  void close_after(Micros timeout) {
    timer_.expires_after(std::chrono::microseconds(timeout));
    timer_.async_wait([self = shared_from_this()](error_code cancelled) {
      if (!cancelled && self->timer_.expiry() <= std::chrono::steady_clock::now()) self->close();
    });
  }

  void await_request() {
    parser_.emplace();
    head_bytes_ = 0;
    parser_->header_limit(server_.options.max_header_bytes);
    parser_->body_limit(server_.options.max_body_bytes);
    close_after(server_.options.request_timeout);
  }

  void read() {
    if (tls_) return tls_->async_read_some(asio::buffer(block_), then(&Connection::on_read));
    socket_.async_read_some(asio::buffer(block_), then(&Connection::on_read));
  }

  void on_read(std::size_t bytes) {
    input_.erase(0, std::exchange(parsed_, 0));
    if (!last_request_) input_.append(block_.data(), bytes);
    parse();
    if (input_.size() - parsed_ > server_.options.max_header_bytes + server_.options.max_body_bytes)
      return close();
    read();
  }

  // Beast applies its header limit to each call rather than to the head, has none for trailers, and throws
  // on a field of 64 KiB. So it is never shown more than the limit has left.
  void parse() {
    while (parser_ && parsed_ < input_.size()) {
      const bool had_header = parser_->is_header_done();
      const std::size_t room = server_.options.max_header_bytes - (had_header ? 0 : head_bytes_);
      const std::size_t shown = std::min(room, input_.size() - parsed_);
      error_code error;
      const std::size_t taken = parser_->put(asio::buffer(input_.c_str() + parsed_, shown), error);
      parsed_ += taken;
      if (!had_header) head_bytes_ += taken;
      if (error == http::error::need_more && shown < room) return;
      if (error == http::error::need_more) error = http::error::header_limit;
      if (error) return refuse(error);
      if (parser_->is_done()) return dispatch();
      if (!had_header && boost::beast::iequals(parser_->get()[http::field::expect], "100-continue")) {
        start_sending("HTTP/1.1 100 Continue\r\n\r\n");
      }
    }
  }

  void refuse(error_code error) {
    const int status = error == http::error::body_limit     ? 413
                       : error == http::error::header_limit ? 431
                                                            : 400;
    refused_ = true;
    begin_answer({})->send({.status = status, .body = error.message() + "\n"});
  }

  void dispatch() {
    const bool modern = parser_->get().version() >= 11;
    const HttpOutput::Framing framing{.keep_alive = modern && parser_->keep_alive(),
                                      .chunked = modern,
                                      .with_body = parser_->get().method() != http::verb::head};
    HttpRequest request = to_request(parser_->release());
    request.from_loopback = from_loopback_;
    server_.handler(request, begin_answer(framing));
  }

  std::shared_ptr<HttpReply> begin_answer(HttpOutput::Framing framing) {
    parser_.reset();
    last_request_ = !framing.keep_alive;
    if (last_request_) parsed_ = input_.size();
    output_ = std::make_shared<HttpOutput>(framing, server_.options.stream_buffer_bytes,
                                           [&io = io_, weak = weak_from_this()] {
                                             asio::post(io, [weak] {
                                               if (const auto self = weak.lock()) self->flush();
                                             });
                                           });
    flush();
    return HttpOutput::reply_for(output_);
  }

  void flush() {
    if (!output_ || !sending_.empty()) return;
    std::string bytes;
    const bool complete = output_->take(bytes);
    if (!bytes.empty()) return start_sending(std::move(bytes));
    if (complete) return finish_answer();
    timer_.expires_at(std::chrono::steady_clock::time_point::max());  // The handler may take its time.
  }

  void finish_answer() {
    std::exchange(output_, nullptr)->close();
    if (!last_request_) {
      await_request();
      return parse();
    }
    // Closing with input unread would reset the connection, and the client could lose the answer.
    close_after(2 * kSecond);
    // Without TLS's own goodbye, a stream that ends by closing looks cut. But OpenSSL fails if more input
    // follows it, as may the rest of a refused request.
    if (tls_ && !refused_) return tls_->async_shutdown([self = shared_from_this()](error_code) {});
    error_code ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
  }

  void start_sending(std::string bytes) {
    sending_ = std::move(bytes);
    sent_ = 0;
    on_sent(0);
  }

  void on_sent(std::size_t bytes) {
    sent_ += bytes;
    if (sent_ == sending_.size()) {
      sending_ = std::string();
      return flush();
    }
    close_after(server_.options.write_timeout);
    const auto rest = asio::buffer(sending_.c_str() + sent_, sending_.size() - sent_);
    if (tls_) return tls_->async_write_some(rest, then(&Connection::on_sent));
    socket_.async_write_some(rest, then(&Connection::on_sent));
  }

  asio::io_context& io_;
  Shared& server_;
  tcp::socket socket_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  asio::steady_timer timer_;
  bool from_loopback_ = false;
  bool last_request_ = false;
  bool refused_ = false;
  std::array<char, 16384> block_;
  std::string input_;
  std::size_t parsed_ = 0;  // Of `input_`.
  std::size_t head_bytes_ = 0;
  std::optional<http::request_parser<http::string_body>> parser_;  // Set while a request is being read.
  std::shared_ptr<HttpOutput> output_;                             // Set while one is being answered.
  std::string sending_;
  std::size_t sent_ = 0;
};

class Server final : public HttpServer {
 public:
  Server(HttpOptions options, HttpHandler handler) : shared_{std::move(options), std::move(handler), {}} {}

  ~Server() override {
    io_.stop();
    if (thread_.joinable()) thread_.join();
    while (!shared_.connections.empty()) (*shared_.connections.begin())->close();
  }

  Result<> listen() {
    address_ = shared_.options.address;
    try {
      acceptor_ = tcp::acceptor(io_, {asio::ip::make_address(address_.host), address_.port});
      address_.port = acceptor_.local_endpoint().port();
    } catch (const boost::system::system_error& error) {
      return fail("cannot listen for HTTP on {}: {}", address_.text(), error.code().message());
    }
    accept();
    thread_ = std::thread([this] { io_.run(); });
    return {};
  }

  Address address() const override { return address_; }

  void replace_tls(TlsContext tls) override {
    asio::post(io_, [this, tls] { shared_.options.tls = tls; });
  }

 private:
  void accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (error) {  // Most likely out of descriptors, which trying again at once would not cure.
        pause_.expires_after(std::chrono::milliseconds(100));
        return pause_.async_wait([this](error_code) { accept(); });
      }
      if (shared_.connections.size() < shared_.options.max_connections) {
        std::make_shared<Connection>(io_, std::move(socket), shared_)->start();
      }
      accept();
    });
  }

  Shared shared_;
  Address address_;
  asio::io_context io_{1};
  tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  std::thread thread_;
};

}  // namespace

std::optional<std::string_view> HttpRequest::header(std::string_view name) const {
  for (const auto& [key, value] : headers) {
    if (equals_ignoring_case(key, name)) return value;
  }
  return std::nullopt;
}

std::optional<std::string_view> HttpRequest::parameter(std::string_view name) const {
  for (const auto& [key, value] : query) {
    if (key == name) return value;
  }
  return std::nullopt;
}

std::string_view http_status_text(int status) {
  const auto text = http::obsolete_reason(http::int_to_status(status));
  return {text.data(), text.size()};
}

Result<std::unique_ptr<HttpServer>> HttpServer::start(HttpOptions options, HttpHandler handler) {
  auto server = std::make_unique<Server>(std::move(options), std::move(handler));
  WEIR_TRY(server->listen());
  return server;
}

}  // namespace weir::net
