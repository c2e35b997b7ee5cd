#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "broker/committer.h"
#include "broker/local.h"
#include "broker/state.h"

namespace weir::broker {

// The broker among threads. One lock guards the State, and is taken once for all that an event loop has
// read in a turn, never for each message. Sockets, TLS, the disk and password hashing stay outside it.
class Hub final : public LocalBroker {
 public:
  // Holds the lock, with the time brought up to date; at its end, wakes whoever has been given work.
  class Turn {
   public:
    explicit Turn(Hub& hub) : Turn(hub, std::unique_lock(hub.mutex_)) {}
    Turn(Hub& hub, std::unique_lock<std::mutex> held);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    State& state() const { return hub_.state_; }

   private:
    Hub& hub_;
    std::unique_lock<std::mutex> lock_;
  };

  // `store` must outlive the hub. Each of `shards` event loops serves its own list of clients.
  static Result<std::unique_ptr<Hub>> open(store::Store& store, Settings settings,
                                           std::shared_ptr<const access::Policy> policy, std::size_t shards);
  Hub(store::Store& store, std::size_t shards);
  // Makes a last commit.
  ~Hub() override;

  // Starts the timers. Until then no session expires and no will is published, so that consumers can be
  // opened first. `wake` tells a shard, from any thread, that its attention list is not empty.
  void start(std::function<void(std::size_t shard)> wake);
  // Applies to sessions that exist too, and disconnects nobody.
  void reconfigure(Settings settings, std::shared_ptr<const access::Policy> policy);

  struct Written {
    Micros latency;
    std::uint32_t count;
    ChannelId channel;
  };
  // Counts deliveries that sockets have taken. Call it outside a Turn; it seldom needs one.
  void count_written(std::span<const Written> written);

  Result<std::unique_ptr<Consumer>> open_consumer(ConsumerOptions options) override;
  void erase_consumer(std::string_view name) override;
  std::vector<SharedMessage> retained(std::string_view filter) override;
  std::vector<Interest> interest() override;
  Result<> commit(Commit commit) override;
  std::size_t backlog_bytes() override;
  bool congested(const Consumer* asker) override;
  Result<> sync() override;
  Result<std::optional<std::string>> read(const std::string& space, const std::string& key) override;
  Result<std::vector<store::KeyValue>> scan(const store::Scan& scan) override;
  Result<> backup(const std::string& path) override;
  std::vector<SessionInfo> sessions() override;
  bool disconnect(std::string_view client_id) override;
  bool delete_session(std::string_view client_id) override;
  Statistics statistics() override;

 private:
  // What would be worth waking the store's thread for.
  enum class StoreWait : std::uint8_t { kNothing, kAnyWork, kUrgentWork };

  bool has_urgent_work() const;
  bool has_work() const;
  bool wait_for_store_work();
  void run_store();
  void run_timers();
  void run_password_checks();
  void add_up_written();
  std::unique_lock<std::mutex> lock_for_matching();
  bool wait_for_tasks();
  void run_matching(std::size_t core);

  store::Store& store_;
  std::mutex mutex_;
  State state_;
  Committer committer_;
  std::function<void(std::size_t)> wake_;
  bool stopping_ = false;
  StoreWait store_wait_ = StoreWait::kNothing;
  std::uint64_t rounds_ = 0;
  std::string failure_;  // Of the last round.
  Instant timers_sleep_until_ = kLongAgo;
  std::condition_variable store_work_;
  std::condition_variable round_finished_;
  std::condition_variable earlier_timer_;
  std::condition_variable password_work_;
  std::condition_variable matching_work_;
  std::size_t idle_matchers_ = 0;
  std::mutex written_mutex_;      // Taken after mutex_.
  std::vector<Written> written_;  // Not yet in the channels' figures.
  std::thread store_thread_;
  std::vector<std::thread> helpers_;
};

}  // namespace weir::broker
