#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "broker/local.h"

namespace weir::connectors {

// Only the broker's key-value side. Commits become durable when the test or a sync() says so, and a crash
// forgets the others.
class FakeStore : public broker::LocalBroker {
 public:
  using Contents = std::map<std::pair<std::string, std::string>, std::string>;

  explicit FakeStore(Contents durable = {}) : durable_(std::move(durable)) {}

  Contents contents() {
    const std::lock_guard lock(mutex_);
    return durable_;
  }
  // Nothing more becomes durable.
  void fail_from_now() {
    const std::lock_guard lock(mutex_);
    failing_ = true;
  }

  Result<> commit(broker::Commit commit) override {
    const std::lock_guard lock(mutex_);
    pending_.push_back(std::move(commit));
    return {};
  }
  Result<> sync() override {
    const std::lock_guard lock(mutex_);
    if (failing_) return fail("the disk is gone");
    for (; !pending_.empty(); pending_.pop_front()) {
      for (const store::Change& change : pending_.front().changes) apply(change);
      if (pending_.front().on_durable) pending_.front().on_durable();
    }
    return {};
  }
  Result<std::optional<std::string>> read(const std::string& space, const std::string& key) override {
    const std::lock_guard lock(mutex_);
    const auto found = durable_.find({space, key});
    return found == durable_.end() ? std::nullopt : std::optional(found->second);
  }
  Result<std::vector<store::KeyValue>> scan(const store::Scan& scan) override {
    std::vector<store::KeyValue> found;
    for (const auto& [key, value] : contents()) {
      const bool wanted =
          key.first == scan.space && key.second.starts_with(scan.prefix) && key.second >= scan.from;
      if (wanted && found.size() < scan.limit) found.push_back({key.second, value});
    }
    return found;
  }

  Result<std::unique_ptr<broker::Consumer>> open_consumer(broker::ConsumerOptions) override {
    return fail("no broker");
  }
  void erase_consumer(std::string_view) override {}
  std::vector<broker::SharedMessage> retained(std::string_view) override { return {}; }
  std::size_t backlog_bytes() override { return 0; }
  bool congested(const broker::Consumer*) override { return false; }
  Result<> backup(const std::string&) override { return fail("no broker"); }
  std::vector<broker::SessionInfo> sessions() override { return {}; }
  bool disconnect(std::string_view) override { return false; }
  bool delete_session(std::string_view) override { return false; }
  broker::Statistics statistics() override { return {}; }

 private:
  void apply(const store::Change& change) {
    using Kind = store::Change::Kind;
    if (change.kind == Kind::kPut) durable_[{change.space, change.key}] = change.value;
    if (change.kind == Kind::kErase) durable_.erase({change.space, change.key});
    if (change.kind != Kind::kEraseRange) return;
    std::erase_if(durable_, [&](const auto& entry) {
      const auto& [space, key] = entry.first;
      return space == change.space && key >= change.key && (change.value.empty() || key < change.value);
    });
  }

  std::mutex mutex_;
  Contents durable_;
  std::deque<broker::Commit> pending_;
  bool failing_ = false;
};

}  // namespace weir::connectors
