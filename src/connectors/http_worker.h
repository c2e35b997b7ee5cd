#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "broker/local.h"
#include "connectors/sink_queue.h"

namespace weir::connectors {

// Posts parcels, many at once, on one thread.
class HttpWorker {
 public:
  static constexpr std::size_t kMaxRequests = 512;

  HttpWorker(broker::LocalBroker& broker, SinkQueue& queue, Secrets secrets);
  // Abandons the requests that are under way, which stay queued.
  ~HttpWorker();

  void start();
  void set_secrets(Secrets secrets);
  Result<std::vector<std::string>> headers_for(const HttpSinkOptions& options) const;

 private:
  struct Request;

  void run();
  void begin(SinkQueue::Job job);
  Result<> configure(Request& request);
  void finish_completed();

  broker::LocalBroker& broker_;
  SinkQueue& queue_;
  mutable std::mutex secrets_mutex_;
  Secrets secrets_;
  void* multi_ = nullptr;
  std::map<void*, std::unique_ptr<Request>> requests_;  // By easy handle.
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace weir::connectors
