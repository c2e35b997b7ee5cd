#include "net/http_server.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <future>

#include "base/check.h"
#include "base/file.h"

namespace weir::net {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

class RawClient {
 public:
  explicit RawClient(const HttpServer& server) : socket_(::socket(AF_INET, SOCK_STREAM, 0)) {
    const sockaddr_in to{AF_INET, htons(server.address().port), {htonl(INADDR_LOOPBACK)}, {}};
    WEIR_CHECK(::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&to), sizeof to) == 0);
  }
  RawClient& send(std::string_view bytes) {
    ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return *this;
  }
  // Or until the server closes.
  std::string read_until(std::string_view end = "never") {
    std::string text;
    for (char c; !text.ends_with(end) && ::read(socket_.get(), &c, 1) == 1;) text += c;
    return text;
  }

 private:
  Descriptor socket_;
};

std::unique_ptr<HttpServer> serve(HttpHandler handler, HttpOptions options = {}) {
  options.address = {"127.0.0.1", 0};
  return HttpServer::start(options, std::move(handler)).value();
}

void echo(const HttpRequest& request, const std::shared_ptr<HttpReply>& reply) {
  reply->send({.body = fmt::format("<{} {} {} {}>", request.method, request.path,
                                   request.parameter("topic").value_or("-"), request.body)});
}

struct HeldReply {
  std::promise<std::shared_ptr<HttpReply>> promise;
  HttpHandler handler() {
    return
        [this](const HttpRequest&, std::shared_ptr<HttpReply> reply) { promise.set_value(std::move(reply)); };
  }
  std::shared_ptr<HttpReply> get() { return promise.get_future().get(); }
};

TEST(HttpServer, AnswersPipelinedRequestsInOrder) {
  const auto server = serve(echo);
  RawClient client(*server);
  client.send(
      "GET /a%20b?x&topic=a/+/%23 HTTP/1.1\r\n\r\n"
      "POST /c HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
      "POST /d HTTP/1.1\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n");
  EXPECT_THAT(client.read_until(">"),
              AllOf(StartsWith("HTTP/1.1 200 OK\r\n"), EndsWith("<GET /a b a/+/# >")));
  EXPECT_THAT(client.read_until(">"), EndsWith("<POST /c - hi>"));
  EXPECT_EQ(client.read_until("\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
  EXPECT_THAT(client.send("ok").read_until(">"), EndsWith("<POST /d - ok>"));
}

TEST(HttpServer, RefusesWhatIsMalformedOrTooLarge) {
  const auto server = serve(echo, {.max_header_bytes = 200, .max_body_bytes = 10});
  const auto answer = [&](const std::string& request) {
    return RawClient(*server).send(request).read_until();
  };
  EXPECT_THAT(answer("\x01nonsense\r\n\r\n"), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(answer("POST / HTTP/1.1\r\nContent-Length: 11\r\n\r\n"), StartsWith("HTTP/1.1 413"));
  EXPECT_THAT(answer("GET / HTTP/1.1\r\nX: " + std::string(300, 'x') + "\r\n\r\n"),
              StartsWith("HTTP/1.1 431"));
}

TEST(HttpServer, DropsAClientThatNeverFinishes) {
  const auto server = serve(echo, {.request_timeout = 20 * kMillisecond});
  EXPECT_EQ(RawClient(*server).send("GET / HT").read_until(), "");
}

TEST(HttpServer, NamesAPortInUse) {
  const auto server = serve(echo);
  EXPECT_THAT(HttpServer::start({.address = server->address()}, echo).error().message,
              AllOf(HasSubstr(server->address().text()), HasSubstr("in use")));
}

TEST(HttpServer, AHandlerThatForgetsToAnswerGives500) {
  const auto server = serve([](const HttpRequest&, const std::shared_ptr<HttpReply>&) {});
  EXPECT_THAT(RawClient(*server).send("GET / HTTP/1.0\r\n\r\n").read_until(), StartsWith("HTTP/1.1 500"));
}

TEST(HttpServer, StreamsFromAnotherThread) {
  HeldReply held;
  const auto server = serve(held.handler());
  RawClient client(*server);
  client.send("GET / HTTP/1.1\r\nConnection: close\r\n\r\n");
  const auto reply = held.get();
  reply->begin_stream({.body = "one\n"});
  EXPECT_THAT(client.read_until("one\n\r\n"), EndsWith("chunked\r\n\r\n4\r\none\n\r\n"));
  EXPECT_TRUE(reply->write_waiting("0123456789"));
  reply->end_stream();
  EXPECT_EQ(client.read_until(), "a\r\n0123456789\r\n0\r\n\r\n");
}

TEST(HttpServer, AStreamIsBoundedAndLearnsThatItsClientHasGone) {
  HeldReply held;
  std::promise<void> gone;
  const auto server = serve(held.handler(), {.stream_buffer_bytes = 1000});
  auto client = std::make_unique<RawClient>(*server);
  client->send("GET / HTTP/1.1\r\n\r\n");
  const auto reply = held.get();
  reply->on_gone([&] { gone.set_value(); });
  reply->begin_stream({});
  HttpReply::Written written = HttpReply::Written::kYes;
  for (int i = 0; i < 1000 && written == HttpReply::Written::kYes; ++i)
    written = reply->write(std::string(1 << 20, 'x'));
  EXPECT_EQ(written, HttpReply::Written::kFull);
  client.reset();
  gone.get_future().wait();
  EXPECT_FALSE(reply->write_waiting("x"));
}

TEST(HttpServer, AReplyMayOutliveTheServer) {
  HeldReply held;
  auto server = serve(held.handler());
  RawClient client(*server);
  client.send("GET / HTTP/1.1\r\n\r\n");
  const auto reply = held.get();
  server.reset();
  reply->send({});
  EXPECT_TRUE(reply->gone());
  EXPECT_EQ(client.read_until(), "");
}

}  // namespace
}  // namespace weir::net
