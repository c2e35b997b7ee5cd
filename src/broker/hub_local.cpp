// The Hub as a LocalBroker: each call is one Turn around the logic.
#include <set>

#include "broker/condition.h"
#include "broker/consumers.h"
#include "broker/hub.h"
#include "broker/peers.h"
#include "broker/routing.h"
#include "broker/sessions.h"
#include "broker/system_topics.h"

namespace weir::broker {
namespace {

class HubConsumer final : public Consumer {
 public:
  HubConsumer(Hub& hub, Session& session)
      : hub_(hub), session_(session), signals_{session.local->ready, session.local->interest_changed} {}
  HubConsumer(const HubConsumer&) = delete;
  HubConsumer& operator=(const HubConsumer&) = delete;

  ~HubConsumer() override {
    for (const auto& signal : signals_) {
      if (!signal) continue;
      const std::lock_guard lock(signal->mutex);
      signal->call = nullptr;
    }
    close_local(Hub::Turn(hub_).state(), session_);
  }

  Result<> set_filters(std::span<const std::string> filters) override {
    WEIR_TRY(check_filters(filters));
    const std::set<std::string_view> wanted(filters.begin(), filters.end());
    const Hub::Turn turn(hub_);
    std::vector<std::string> unwanted;
    for (const auto& [text, subscription] : session_.subscriptions) {
      if (!wanted.contains(text)) unwanted.push_back(text);
    }
    return change_local_filters(turn.state(), session_, filters, unwanted);
  }

  Result<> change_filters(std::span<const std::string> add, std::span<const std::string> remove) override {
    WEIR_TRY(check_filters(add));
    return change_local_filters(Hub::Turn(hub_).state(), session_, add, remove);
  }

  bool take(std::vector<Delivery>& batch, std::size_t limit) override {
    batch.clear();
    take_local(Hub::Turn(hub_).state(), session_, batch, limit);
    return !batch.empty();
  }

  bool take_urgent(std::vector<Delivery>& batch, std::size_t limit) override {
    batch.clear();
    take_local(Hub::Turn(hub_).state(), session_, batch, limit, true);
    return !batch.empty();
  }

  SessionInfo info() const override {
    const Hub::Turn turn(hub_);
    return describe(session_);
  }

  void hold_publishers(bool holding) override { set_holding(Hub::Turn(hub_).state(), session_, holding); }

  void set_away(bool away) override {
    const Hub::Turn turn(hub_);
    session_.local->away = away;
  }

  void queue_retained(std::span<const std::string> except_origins) override {
    broker::queue_retained(Hub::Turn(hub_).state(), session_, except_origins);
  }

  static Session* session_of(const Consumer* consumer) {
    return consumer == nullptr ? nullptr : &static_cast<const HubConsumer*>(consumer)->session_;
  }

 private:
  Hub& hub_;
  Session& session_;
  std::array<std::shared_ptr<ReadySignal>, 2> signals_;
};

bool disconnect_named(State& state, std::string_view client_id) {
  const Session* session = state.find_named(client_id, false);
  if (session == nullptr || session->client == nullptr) return false;
  close(state, *session->client, mqtt::Reason::kAdministrativeAction, "an administrator asked for it");
  return true;
}

}  // namespace

Result<std::unique_ptr<Consumer>> Hub::open_consumer(ConsumerOptions options) {
  const Turn turn(*this);
  Session* session = WEIR_TRY(open_local(state_, std::move(options)));
  return std::make_unique<HubConsumer>(*this, *session);
}

void Hub::erase_consumer(std::string_view name) {
  const Turn turn(*this);
  Session* session = state_.find_named(name, true);
  if (session != nullptr && !session->is_attended()) end_session(state_, *session);
}

std::vector<SharedMessage> Hub::retained(std::string_view filter) {
  const auto parsed = parse_filter(filter, true);
  if (!parsed) return {};
  const auto condition = compile_condition(parsed->condition());
  if (!condition) return {};
  const Turn turn(*this);
  std::vector<SharedMessage> found = retained_matching(state_, parsed->filter);
  if (*condition) state_.content.keep_passing(**condition, found, state_.work);
  return found;
}

std::vector<Interest> Hub::interest() { return list_interest(Turn(*this).state()); }

Result<> Hub::commit(Commit commit) {
  WEIR_TRY(check_commit(commit));
  Session* from = HubConsumer::session_of(commit.from);
  apply_commit(Turn(*this).state(), commit, from);
  return {};
}

std::size_t Hub::backlog_bytes() { return Turn(*this).state().journal.backlog_bytes(); }

bool Hub::congested(const Consumer* asker) {
  return is_congested(Turn(*this).state(), HubConsumer::session_of(asker));
}

Result<std::optional<std::string>> Hub::read(const std::string& space, const std::string& key) {
  return store_.read(space, key);
}

Result<std::vector<store::KeyValue>> Hub::scan(const store::Scan& scan) { return store_.scan(scan); }

Result<> Hub::backup(const std::string& path) {
  // What is on disk is worth copying most of all when no more can be written.
  static_cast<void>(sync());
  return store_.backup(path);
}

std::vector<SessionInfo> Hub::sessions() {
  const Turn turn(*this);
  std::vector<SessionInfo> all;
  all.reserve(state_.sessions.size());
  for (const auto& [id, session] : state_.sessions) all.push_back(describe(*session));
  return all;
}

bool Hub::disconnect(std::string_view client_id) { return disconnect_named(Turn(*this).state(), client_id); }

bool Hub::delete_session(std::string_view client_id) {
  const Turn turn(*this);
  const bool was_connected = disconnect_named(state_, client_id);
  Session* session = state_.find_named(client_id, false);
  if (session != nullptr) end_session(state_, *session);
  return was_connected || session != nullptr;
}

Statistics Hub::statistics() {
  const Turn turn(*this);
  add_up_written();
  Statistics statistics = gather_statistics(state_);
  statistics.channels = state_.channels.all();
  return statistics;
}

}  // namespace weir::broker
