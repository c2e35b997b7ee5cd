#include <dlfcn.h>
#include <netdb.h>

#include <atomic>

#include "connectors/outbox_fixture.h"
#include "connectors/sink_queue.h"
#include "net/http_server.h"

namespace {
std::atomic<bool> name_server_is_silent = false;
}

// Stands in for the C library's, so that a name's look-up can hang.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** found) {
  if (name == nullptr || std::string_view(name) != "silent.invalid")
    return reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"))(name, service, hints,
                                                                                     found);
  name_server_is_silent.wait(true);
  return EAI_AGAIN;
}

namespace weir::connectors {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Gives each path's scripted answers in turn, and then 200. Status 0 never answers.
class Endpoint {
 public:
  Endpoint() {
    const auto handler = [this](const net::HttpRequest& request, std::shared_ptr<net::HttpReply> reply) {
      const std::lock_guard lock(mutex_);
      requests_.push_back(request);
      std::deque<net::HttpResponse>& script = scripts_[request.path];
      const net::HttpResponse response = script.empty() ? net::HttpResponse{} : script.front();
      if (!script.empty()) script.pop_front();
      response.status == 0 ? hanging_.push_back(std::move(reply)) : reply->send(response);
    };
    server_ = net::HttpServer::start({.address = {"127.0.0.1", 0}}, handler).value();
  }

  std::string url(const std::string& path, std::deque<net::HttpResponse> script = {}) {
    const std::lock_guard lock(mutex_);
    scripts_[path] = std::move(script);
    return "http://" + server_->address().text() + path;
  }
  std::vector<net::HttpRequest> requests() {
    const std::lock_guard lock(mutex_);
    return requests_;
  }
  std::vector<std::string> bodies() {
    std::vector<std::string> all;
    for (const net::HttpRequest& request : requests()) all.push_back(request.body);
    return all;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::deque<net::HttpResponse>> scripts_;
  std::vector<net::HttpRequest> requests_;
  std::vector<std::shared_ptr<net::HttpReply>> hanging_;
  std::unique_ptr<net::HttpServer> server_;
};

class HttpSink : public OutboxTest {
 protected:
  bool received(std::size_t count) {
    return eventually([&] { return endpoint_.requests().size() >= count; });
  }

  Endpoint endpoint_;
  HttpSinkOptions options_{.timeout = kHour};
};

TEST_F(HttpSink, RetriesInOrderWithTheSameKey) {
  send("r", options_, endpoint_.url("/hook", {{503}, {429}}), {"1", "2"});
  ASSERT_TRUE(drained("r"));
  ASSERT_THAT(endpoint_.bodies(), ElementsAre("1", "1", "1", "2"));
  const auto requests = endpoint_.requests();
  EXPECT_EQ(requests[0].method, "POST");
  EXPECT_EQ(requests[0].header("Content-Type"), "application/json");
  EXPECT_EQ(requests[0].header("Idempotency-Key"), requests[2].header("Idempotency-Key"));
  EXPECT_NE(requests[0].header("Idempotency-Key"), requests[3].header("Idempotency-Key"));
  EXPECT_EQ(outbox_->status("r").failed_attempts, 2U);
}

TEST_F(HttpSink, HonoursRetryAfterWhileOtherUrlsGoOn) {
  send("r", options_, endpoint_.url("/busy", {{.status = 429, .headers = {{"Retry-After", "3000"}}}}),
       {"held"});
  ASSERT_TRUE(has_failed("r"));
  // These failures take longer than the back-off that the first URL would otherwise have had.
  send("r", options_, endpoint_.url("/flaky", {{500}, {500}, {500}, {500}}), {"other"});
  ASSERT_TRUE(eventually([&] { return outbox_->status("r").delivered > 0; }));
  EXPECT_THAT(endpoint_.bodies(), ElementsAre("held", "other", "other", "other", "other", "other"));
}

TEST_F(HttpSink, GivesUpOnAClientErrorOrARedirect) {
  const net::HttpResponse redirect{.status = 307, .headers = {{"Location", "/elsewhere"}}};
  send("r", options_, endpoint_.url("/token-in-path", {redirect, {400}}), {"1", "2", "3"});
  ASSERT_TRUE(drained("r"));
  EXPECT_THAT(endpoint_.bodies(), ElementsAre("1", "2", "3"));
  EXPECT_EQ(outbox_->status("r").refused, 2U);
  EXPECT_THAT(outbox_->status("r").last_error, AllOf(HasSubstr("400"), Not(HasSubstr("token-in-path"))));
}

TEST_F(HttpSink, AHangingEndpointStallsNothingElseAndSurvivesACrash) {
  send("stuck", options_, endpoint_.url("/hang", {{0}}), {"1", "2"});
  ASSERT_TRUE(received(1));
  send("fine", options_, endpoint_.url("/ok"), {"x"});
  ASSERT_TRUE(drained("fine"));
  ASSERT_TRUE(eventually([&] { return store_->sync() && store_->contents().size() == 2; }));
  crash();
  ASSERT_TRUE(drained("stuck"));
  ASSERT_THAT(endpoint_.bodies(), ElementsAre("1", "x", "1", "2"));
  const auto requests = endpoint_.requests();
  EXPECT_EQ(requests[0].header("Idempotency-Key"), requests[2].header("Idempotency-Key"));
}

TEST_F(HttpSink, ARequestThatTimesOutIsRepeated) {
  options_.timeout = 200 * kMillisecond;
  send("r", options_, endpoint_.url("/slow", {{0}}), {"1"});
  ASSERT_TRUE(drained("r"));
  EXPECT_THAT(outbox_->status("r").last_error, HasSubstr("timed out"));
  EXPECT_EQ(outbox_->status("r").delivered, 1U);
}

TEST_F(HttpSink, AHangingLookUpStallsNothingElse) {
  name_server_is_silent = true;
  send("stuck", HttpSinkOptions{.timeout = 50 * kMillisecond}, "http://silent.invalid/", {"1"});
  EXPECT_TRUE(has_failed("stuck"));
  send("fine", options_, endpoint_.url("/ok"), {"x"});
  EXPECT_TRUE(drained("fine"));
  name_server_is_silent = false;
  name_server_is_silent.notify_all();
}

TEST_F(HttpSink, AUrlPastItsLimitIsRefusedWithoutARequest) {
  const std::string base = endpoint_.url("/");
  for (const std::size_t size : {65'536, 65'537, 2'000'000}) {
    const std::string rule = std::to_string(size);
    send(rule, options_, base + std::string(size - base.size(), 'x'), {"1"});
    ASSERT_TRUE(drained(rule));
    EXPECT_THAT(outbox_->status(rule).last_error, HasSubstr(size > 65'536 ? "64 KiB" : "answered 431"));
  }
}

TEST_F(HttpSink, OneRuleHasEightRequestsUnderWayToAHost) {
  for (int i = 0; i < 9; ++i) send("r", options_, endpoint_.url(fmt::format("/{}", i), {{0}}), {"held"});
  ASSERT_TRUE(received(8));
  send("other", options_, endpoint_.url("/ok"), {"x"});
  ASSERT_TRUE(drained("other"));
  EXPECT_EQ(endpoint_.requests().size(), 8U + 1U);
}

TEST_F(HttpSink, SecretsAreSentButNeverStored) {
  options_.headers = {{"Authorization", "Bearer {secret:ops}"}};
  send("r", options_, endpoint_.url("/hang", {{0}}), {"1"});
  ASSERT_TRUE(received(1));
  EXPECT_EQ(endpoint_.requests()[0].header("Authorization"), "Bearer s3cret");
  EXPECT_THAT(store_->contents(), ElementsAre(testing::Pair(testing::_, Not(HasSubstr("s3cret")))));
}

TEST_F(HttpSink, BadHeadersAreRefusedUpFront) {
  const auto error_of = [&](std::string name, std::string value) {
    return outbox_->check(HttpSinkOptions{.headers = {{name, value}}}).error();
  };
  EXPECT_EQ(error_of("A", "{secret:opps}").hint, "did you mean 'ops'?");
  EXPECT_THAT(error_of("A", "x\r\nB: y").message, HasSubstr("one line"));
  EXPECT_THAT(error_of("A: b", "x").message, HasSubstr("not a header name"));
  EXPECT_THAT(error_of("host", "x").message, HasSubstr("Host"));
}

TEST_F(HttpSink, DroppingARuleEmptiesItsQueueAlone) {
  send("r", options_, endpoint_.url("/a", {{0}}), {"1", "2"});
  send("r2", options_, endpoint_.url("/b", {{0}}), {"3"});
  broker::Commit commit;
  outbox_->drop_rule(commit, "r");
  ASSERT_TRUE(store_->commit(std::move(commit)) && store_->sync());
  EXPECT_EQ(outbox_->status("r").queued, 0U);
  EXPECT_EQ(store_->contents().size(), 1U);
}

class Queue : public testing::Test {
 protected:
  void push(std::uint64_t id, const std::string& target) {
    queue_.push(std::make_shared<Parcel>(Parcel{.rule = "r", .id = id, .target = target, .rows = 1}), 100,
                "host");
  }

  SinkQueue queue_{
      {.queue_bytes = 300, .pace = {.jobs_per_group = 2}, .first_retry = 10, .longest_retry = 30}};
};

TEST_F(Queue, AtItsCapItDropsTheOldestAndCountsThem) {
  for (std::uint64_t id = 1; id <= 5; ++id) push(id, "a");
  EXPECT_EQ(queue_.status("r").dropped, 2U);
  EXPECT_EQ(queue_.take_erasures().size(), 2U);
  EXPECT_EQ(queue_.claim(0, 9).at(0).entries.at(0).id, 3U);
}

TEST_F(Queue, BackOffDoublesUpToItsLimit) {
  push(1, "a");
  std::vector<Instant> tries{0};
  for (int i = 0; i < 4; ++i) {
    queue_.finish(queue_.claim(tries.back(), 1).at(0), SinkQueue::Outcome::failed("down"), tries.back());
    tries.push_back(queue_.next_due());
    EXPECT_TRUE(queue_.claim(tries.back() - 1, 1).empty());
  }
  EXPECT_THAT(tries, ElementsAre(0, 10, 30, 60, 90));
}

TEST_F(Queue, LanesOfAGroupTakeTurns) {
  push(1, "a");
  push(2, "b");
  push(3, "c");
  const auto jobs = queue_.claim(0, 9);
  ASSERT_EQ(jobs.size(), 2U);
  EXPECT_EQ(queue_.next_due(), kNever);
  queue_.finish(jobs[0], {}, 1);
  EXPECT_EQ(queue_.claim(1, 9).at(0).target, "c");
}

}  // namespace
}  // namespace weir::connectors
