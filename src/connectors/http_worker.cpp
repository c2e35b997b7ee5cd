#include "connectors/http_worker.h"

#include <curl/curl.h>

#include <algorithm>

#include "base/check.h"
#include "connectors/sink_worker.h"
#include "net/curl.h"
#include "net/url.h"
#include "net/waker.h"

namespace weir::connectors {
namespace {

using Outcome = SinkQueue::Outcome;

constexpr Micros kLongestRetryAfter = kHour;
// libcurl fails on a head of 1 MiB as if it were out of memory, which would be retried for ever.
constexpr std::size_t kMaxUrlBytes = 64 << 10;

std::size_t discard(char*, std::size_t, std::size_t size, void*) { return size; }

Micros retry_after(const net::CurlHandle& curl) {
  curl_off_t seconds = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RETRY_AFTER, &seconds);
  return std::clamp<curl_off_t>(seconds, 0, kLongestRetryAfter / kSecond) * kSecond;
}

// Names only the origin: the rest of a webhook's URL is often its password.
Outcome outcome_of(const net::CurlHandle& curl, CURLcode code, const std::string& origin) {
  const int status = curl.status();
  if (status / 100 == 2) return {};
  if (status < 200) return Outcome::failed(fmt::format("cannot post to {}: {}", origin, curl.describe(code)));
  std::string answer = fmt::format("{} answered {}", origin, status);
  if (status >= 500 || status == 408 || status == 425 || status == 429) {
    return Outcome::failed(std::move(answer), retry_after(curl));
  }
  return Outcome::refused(status / 100 == 3 ? answer + ", and redirects are not followed" : answer);
}

}  // namespace

struct HttpWorker::Request {
  SinkQueue::Job job;
  std::string origin;
  std::shared_ptr<const Parcel> parcel;
  net::CurlHandle curl;
};

HttpWorker::HttpWorker(broker::LocalBroker& broker, SinkQueue& queue) : broker_(broker), queue_(queue) {
  net::initialise_curl();
  multi_ = curl_multi_init();
  WEIR_CHECK(multi_);
  // libcurl's default shrinks with the number of requests, and would close connections between them.
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, 64L);
}

Result<> HttpWorker::start() {
  queue_.set_wake([this] { curl_multi_wakeup(multi_); });
  thread_ = std::thread([this] { run(); });
  return {};
}

HttpWorker::~HttpWorker() {
  queue_.set_wake(nullptr);
  stopping_ = true;
  curl_multi_wakeup(multi_);
  if (thread_.joinable()) thread_.join();
  for (const auto& [handle, request] : requests_) curl_multi_remove_handle(multi_, handle);
  requests_.clear();
  curl_multi_cleanup(multi_);
}

void HttpWorker::set_secrets(const Secrets& secrets) {
  const std::lock_guard lock(secrets_mutex_);
  secrets_ = secrets;
}

Result<> HttpWorker::check(const SinkOptions& options) const {
  WEIR_TRY(headers_for(std::get<HttpSinkOptions>(options)));
  return {};
}

Result<std::vector<std::string>> HttpWorker::headers_for(const HttpSinkOptions& options) const {
  const std::lock_guard lock(secrets_mutex_);
  return header_lines(options, secrets_);
}

void HttpWorker::run() {
  while (!stopping_) {
    for (SinkQueue::Job& job : queue_.claim(monotonic_now(), kMaxRequests - requests_.size()))
      begin(std::move(job));
    int running = 0;
    curl_multi_perform(multi_, &running);
    finish_completed();
    commit_progress(broker_, queue_);
    const Instant due = requests_.size() < kMaxRequests ? queue_.next_due() : kNever;
    curl_multi_poll(multi_, nullptr, 0, net::poll_timeout_ms(due), nullptr);
  }
}

void HttpWorker::begin(SinkQueue::Job job) {
  const Result<net::Url> url = job.target.size() > kMaxUrlBytes
                                   ? fail("the URL is longer than {} KiB", kMaxUrlBytes >> 10)
                                   : net::parse_url(job.target);
  if (!url || !url->is_http()) {
    return queue_.finish(job, Outcome::refused(url ? "the URL is not HTTP" : url.error().message),
                         monotonic_now());
  }
  auto request = std::make_unique<Request>();
  request->job = std::move(job);
  request->origin = url->origin();
  if (const Result<> configured = configure(*request); !configured) {
    return queue_.finish(request->job, Outcome::failed(configured.error().message), monotonic_now());
  }
  void* const handle = request->curl.get();
  requests_.emplace(handle, std::move(request));
  WEIR_CHECK(curl_multi_add_handle(multi_, handle) == CURLM_OK);
}

Result<> HttpWorker::configure(Request& request) {
  request.parcel = WEIR_TRY(load_parcel(broker_, request.job.rule, request.job.entries.front()));
  const Parcel& parcel = *request.parcel;
  const auto& options = std::get<HttpSinkOptions>(parcel.options);
  std::vector<std::string> headers = WEIR_TRY(headers_for(options));
  headers.push_back(fmt::format("Idempotency-Key: {}-{}", parcel.run_id, parcel.id));
  headers.emplace_back("Expect:");
  request.curl.set_headers(headers);
  request.curl.set_post(parcel.bytes);
  void* const handle = request.curl.get();
  curl_easy_setopt(handle, CURLOPT_URL, parcel.target.c_str());
  curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);  // A column that holds ".." must not climb.
  curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, static_cast<long>(options.timeout / kMillisecond));
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, discard);
  return {};
}

void HttpWorker::finish_completed() {
  int left = 0;
  while (const CURLMsg* message = curl_multi_info_read(multi_, &left)) {
    const auto request = std::move(requests_.extract(message->easy_handle).mapped());
    queue_.finish(request->job, outcome_of(request->curl, message->data.result, request->origin),
                  monotonic_now());
    curl_multi_remove_handle(multi_, request->curl.get());
  }
}

}  // namespace weir::connectors
