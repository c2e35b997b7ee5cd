#include "server/console/topic_watch.h"

#include <pthread.h>

namespace weir::server {
namespace {

constexpr std::chrono::milliseconds kPeriod(100);
constexpr Micros kLinger = 5 * kMinute;
constexpr Micros kSamplingNotice = 5 * kSecond;
// Listing them holds up routing, as a subscription to # does.
constexpr std::uint64_t kMaxRetainedListed = 200'000;

}  // namespace

void TopicWatch::look(const std::function<void(const Seen&)>& read) {
  const std::lock_guard lock(mutex_);
  last_look_ = monotonic_now();
  if (!seen_) start();
  read(*seen_);
}

void TopicWatch::start() {
  seen_ = std::make_unique<Seen>();
  seen_->since = wall_now();
  server_.exchange_tap(std::make_unique<broker::Tap>());
  broker::LocalBroker& broker = server_.broker();
  seen_->lacks_retained = broker.statistics().retained_messages > kMaxRetainedListed;
  for (const std::string_view filter : {"#", "$SYS/#"}) {
    if (seen_->lacks_retained && filter == "#") continue;
    for (const broker::SharedMessage& message : broker.retained(filter)) {
      if (message->topic.size() <= broker::Tap::kMaxTopicBytes)
        seen_->tree.add({std::string(message->topic), 0, broker::Tap::Heard::of(*message)});
    }
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void TopicWatch::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "weir-console");
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested() && monotonic_now() < last_look_ + kLinger) {
    const std::unique_ptr<broker::Tap> tap = server_.exchange_tap(std::make_unique<broker::Tap>());
    if (tap->skipped() > 0) seen_->sampling_until = monotonic_now() + kSamplingNotice;
    for (broker::Tap::Topic& topic : tap->topics()) seen_->tree.add(std::move(topic));
    sleep_.wait_for(lock, stop, kPeriod, [] { return false; });
  }
  server_.exchange_tap(nullptr);
  seen_.reset();
}

}  // namespace weir::server
