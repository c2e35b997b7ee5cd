#include "broker/hub.h"

#include <pthread.h>

#include "access/secret.h"
#include "base/log.h"
#include "broker/handshake.h"
#include "broker/priority.h"
#include "broker/restore.h"
#include "broker/sessions.h"
#include "broker/system_topics.h"

namespace weir::broker {
namespace {

// Nobody waits for acknowledgements and the like to be written, so they are left to gather.
constexpr std::chrono::milliseconds kGatherTime(50);
constexpr std::chrono::milliseconds kRetryTime(250);
constexpr std::size_t kMaxWritten = 4096;

}  // namespace

Hub::Turn::Turn(Hub& hub, std::unique_lock<std::mutex> held) : hub_(hub), lock_(std::move(held)) {
  hub.state_.now = {monotonic_now(), wall_now()};
}

Hub::Turn::~Turn() {
  State& state = hub_.state_;
  // Under the lock, which is what keeps a shard from going away meanwhile.
  for (const std::size_t shard : state.shards_to_wake) {
    if (!state.attention[shard].empty()) hub_.wake_(shard);
  }
  state.shards_to_wake.clear();
  const bool wake_store = (hub_.store_wait_ == StoreWait::kAnyWork && hub_.has_work()) ||
                          (hub_.store_wait_ == StoreWait::kUrgentWork && hub_.has_urgent_work());
  if (wake_store) hub_.store_wait_ = StoreWait::kNothing;
  const bool wake_timers = state.next_timer() < hub_.timers_sleep_until_;
  if (wake_timers) hub_.timers_sleep_until_ = kLongAgo;
  const bool wake_passwords = !state.password_checks.empty();
  const std::size_t matchers = std::min(hub_.idle_matchers_, state.jobs.scheduler.waiting());
  const auto ready = std::exchange(state.ready_consumers, {});
  lock_.unlock();

  if (wake_store) hub_.store_work_.notify_one();
  if (wake_timers) hub_.earlier_timer_.notify_one();
  if (wake_passwords) hub_.password_work_.notify_one();
  for (std::size_t i = 0; i < matchers; ++i) hub_.matching_work_.notify_one();
  for (const auto& signal : ready) {
    const std::lock_guard lock(signal->mutex);
    if (signal->call) signal->call();
  }
}

Hub::Hub(store::Store& store, std::size_t shards) : store_(store), committer_(store) {
  state_.attention.resize(shards);
}

Result<std::unique_ptr<Hub>> Hub::open(store::Store& store, Settings settings,
                                       std::shared_ptr<const access::Policy> policy, std::size_t shards) {
  auto hub = std::make_unique<Hub>(store, shards);
  State& state = hub->state_;
  state.now = {monotonic_now(), wall_now()};
  state.settings = std::move(settings);
  state.policy = std::move(policy);
  state.jobs.scheduler = schedule::Scheduler(shards);
  state.started = state.now.instant;
  state.assigned_id_prefix = fmt::format("weir-{}-", access::random_hex(6));
  WEIR_TRY(restore(state, store));
  state.journal.await();  // The first round finds out how full the disk is.
  hub->store_thread_ = std::thread(&Hub::run_store, hub.get());
  return hub;
}

Hub::~Hub() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  earlier_timer_.notify_all();
  password_work_.notify_all();
  matching_work_.notify_all();
  store_work_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
  if (store_thread_.joinable()) store_thread_.join();
}

void Hub::start(std::function<void(std::size_t)> wake) {
  const Turn turn(*this);
  wake_ = std::move(wake);
  publish_system_topics(state_);
  helpers_.emplace_back(&Hub::run_timers, this);
  for (std::size_t core = 0; core < state_.attention.size(); ++core)
    helpers_.emplace_back(&Hub::run_matching, this, core);
  for (std::size_t i = 0; i < (state_.attention.size() + 1) / 2; ++i)
    helpers_.emplace_back(&Hub::run_password_checks, this);
}

void Hub::reconfigure(Settings settings, std::shared_ptr<const access::Policy> policy) {
  const Turn turn(*this);
  add_up_written();  // While the channels have their old numbers.
  settings.clustered = state_.settings.clustered;
  state_.settings = std::move(settings);
  state_.policy = std::move(policy);
  for (const auto& [id, session] : state_.sessions) refresh_permissions(state_, *session);
  apply_channels(state_);
  state_.journal.await();
}

void Hub::count_written(std::span<const Written> written) {
  {
    const std::lock_guard lock(written_mutex_);
    written_.insert(written_.end(), written.begin(), written.end());
    if (written_.size() < kMaxWritten) return;
  }
  const Turn turn(*this);
  add_up_written();
}

void Hub::add_up_written() {
  const std::lock_guard lock(written_mutex_);
  for (const auto& [latency, count, channel] : written_)
    state_.channels[channel].count_delivery(latency, count);
  written_.clear();
}

bool Hub::has_urgent_work() const {
  const Journal& journal = state_.journal;
  if (!journal.reads.empty()) return true;
  return !journal.failing &&
         (journal.open().awaited || journal.open().bytes >= state_.settings.backlog_bytes / 8);
}

bool Hub::has_work() const { return !state_.journal.open().empty() || !state_.journal.reads.empty(); }

// False when it is time to stop.
bool Hub::wait_for_store_work() {
  std::unique_lock lock(mutex_);
  const auto wait_for = [&](StoreWait what, bool ready) {
    store_wait_ = what;
    return ready || stopping_;
  };
  const bool retry = committer_.must_retry(state_);
  if (!retry) store_work_.wait(lock, [&] { return wait_for(StoreWait::kAnyWork, has_work()); });
  store_work_.wait_for(lock, retry ? kRetryTime : kGatherTime,
                       [&] { return wait_for(StoreWait::kUrgentWork, has_urgent_work()); });
  store_wait_ = StoreWait::kNothing;
  return !stopping_;
}

void Hub::run_store() {
  pthread_setname_np(pthread_self(), "weir-store");
  for (bool more = true; more;) {
    const bool running = wait_for_store_work();
    committer_.begin(Turn(*this).state());
    committer_.work();
    const auto callbacks = committer_.finish(Turn(*this).state());
    for (const auto& callback : callbacks) callback();
    const std::lock_guard lock(mutex_);
    ++rounds_;
    failure_ = committer_.outcome() ? "" : committer_.outcome().error().message;
    more = running || (failure_.empty() && !state_.journal.open().empty());
    round_finished_.notify_all();
  }
  if (!failure_.empty()) log::error("stopped with changes that could not be written: {}", failure_);
}

void Hub::run_timers() {
  pthread_setname_np(pthread_self(), "weir-timers");
  for (;;) {
    fire_timers(Turn(*this).state());
    std::unique_lock lock(mutex_);
    if (stopping_) return;
    timers_sleep_until_ = state_.next_timer();
    earlier_timer_.wait_for(
        lock, std::chrono::microseconds(std::min(timers_sleep_until_ - monotonic_now(), kHour)));
  }
}

void Hub::run_password_checks() {
  pthread_setname_np(pthread_self(), "weir-passwords");
  for (;;) {
    std::unique_lock lock(mutex_);
    password_work_.wait(lock, [&] { return stopping_ || !state_.password_checks.empty(); });
    if (stopping_) return;
    const PasswordCheck check = std::move(state_.password_checks.front());
    state_.password_checks.pop_front();
    if (state_.find_client(check.client) == nullptr) continue;
    const auto policy = state_.policy;
    lock.unlock();
    const access::Verdict verdict = policy->authenticate(check.username, check.password);
    on_password_checked(Turn(*this).state(), check.client, verdict);
  }
}

Result<> Hub::sync() {
  const CommitNumber commit = Turn(*this).state().journal.await();
  std::unique_lock lock(mutex_);
  const std::uint64_t round = rounds_;
  const auto is_durable = [&] { return state_.journal.durable() >= commit; };
  round_finished_.wait(lock, [&] { return is_durable() || (rounds_ > round && !failure_.empty()); });
  if (is_durable()) return {};
  return fail("cannot write to the store: {}", failure_);
}

}  // namespace weir::broker
