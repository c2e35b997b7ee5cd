#pragma once

#include <gmock/gmock.h>

#include <thread>

#include "connectors/fake_store.h"
#include "connectors/outbox.h"

namespace weir::connectors {

inline bool eventually(const std::function<bool()>& condition) {
  for (const Instant deadline = monotonic_now() + kMinute; !condition();) {
    if (monotonic_now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

class OutboxTest : public testing::Test {
 protected:
  OutboxTest() { open(); }

  void open() { outbox_ = Outbox::open(*store_, settings_).value(); }

  // Starts again with only what was durable, after `meanwhile`.
  void crash(const std::function<void()>& meanwhile = [] {}) {
    store_->fail_from_now();
    outbox_.reset();
    store_ = std::make_unique<FakeStore>(store_->contents());
    meanwhile();
    open();
  }

  void commit(const std::string& rule, const SinkOptions& options, const std::string& target,
              const std::vector<std::string>& rows) {
    OutboxBatch batch;
    for (const std::string& row : rows) batch.add(rule, options, target, row);
    broker::Commit commit;
    outbox_->add_to(commit, std::move(batch));
    ASSERT_TRUE(store_->commit(std::move(commit)));
  }

  void send(const std::string& rule, const SinkOptions& options, const std::string& target,
            const std::vector<std::string>& rows) {
    commit(rule, options, target, rows);
    ASSERT_TRUE(store_->sync());
  }

  bool drained(const std::string& rule) {
    return eventually([&] { return outbox_->status(rule).queued == 0; });
  }
  bool has_failed(const std::string& rule) {
    return eventually([&] { return outbox_->status(rule).failed_attempts > 0; });
  }

  OutboxSettings settings_{
      .secrets = {{"ops", "s3cret"}}, .first_retry = kMillisecond, .longest_retry = 50 * kMillisecond};
  std::unique_ptr<FakeStore> store_ = std::make_unique<FakeStore>();
  std::unique_ptr<Outbox> outbox_;
};

}  // namespace weir::connectors
