#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "broker/local.h"
#include "connectors/sink_worker.h"

namespace weir::connectors {

// Posts parcels, many at once, on one thread.
class HttpWorker final : public SinkWorker {
 public:
  static constexpr std::size_t kMaxRequests = 512;

  HttpWorker(broker::LocalBroker& broker, SinkQueue& queue);
  // Abandons the requests that are under way, which stay queued.
  ~HttpWorker() override;

  Result<> start() override;
  void set_secrets(const Secrets& secrets) override;
  Result<> check(const SinkOptions& options) const override;

 private:
  struct Request;

  Result<std::vector<std::string>> headers_for(const HttpSinkOptions& options) const;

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
