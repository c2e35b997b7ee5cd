#include "broker/subscribe.h"

#include <algorithm>

#include "base/log.h"
#include "broker/output.h"
#include "broker/records.h"
#include "broker/routing.h"
#include "broker/sessions.h"

namespace weir::broker {
namespace {

using mqtt::PacketType;
using mqtt::Reason;
using Filter = mqtt::Subscribe::Filter;

// The retained messages that one packet's filters have asked for.
class RetainedOwed {
 public:
  explicit RetainedOwed(State& state) : state_(state), work_before_(state.work) {}

  void add(std::string_view filter) {
    std::vector<SharedMessage> found = retained_matching(state_, filter);
    count_ += found.size();
    owed_.emplace_back(filter, std::move(found));
  }

  // Filters that overlap, or that search much and find little, could otherwise take any time and memory.
  bool is_excessive() const {
    constexpr std::uint64_t kMaxSearchSteps = 10'000'000;
    return count_ > 4 * state_.retained.count() + 1000 || state_.work - work_before_ > kMaxSearchSteps;
  }

  void send(Session& session) const {
    for (const auto& [filter, messages] : owed_)
      send_retained(state_, session.subscriptions.find(filter)->second, messages);
  }

 private:
  State& state_;
  std::uint64_t work_before_;
  std::size_t count_ = 0;
  std::vector<std::pair<std::string_view, std::vector<SharedMessage>>> owed_;
};

std::optional<mqtt::Violation> objection(const State& state, const Session& session, const Filter& filter,
                                         const RetainedOwed& owed) {
  const auto parsed = mqtt::parse_subscription(filter.text);
  if (!parsed) return {{Reason::kTopicFilterInvalid, "it is not a valid filter"}};
  const auto& refused = state.settings.refused_filters;
  if (std::ranges::find(refused, parsed->filter) != refused.end()) {
    return {{Reason::kUnspecifiedError, "the configuration refuses it"}};
  }
  if (session.subscription_bytes + filter_cost(filter.text) > state.settings.subscription_bytes &&
      !session.subscriptions.contains(filter.text)) {
    return {{Reason::kQuotaExceeded, "the session has too many subscriptions"}};
  }
  if (owed.is_excessive())
    return {{Reason::kQuotaExceeded, "its packet asks for too many retained messages"}};
  if (state.journal.failing && is_disk_behind(state) && (session.durable || filter.options.qos > 0)) {
    return {{Reason::kQuotaExceeded, "the store cannot be written"}};
  }
  return std::nullopt;
}

bool is_shared(const Filter& filter) { return filter.text.starts_with("$share/"); }

bool wants_retained(const Session& session, const Filter& filter) {
  using enum mqtt::RetainHandling;
  const mqtt::RetainHandling handling = filter.options.retain_handling;
  return !is_shared(filter) &&
         (handling == kSend || (handling == kSendIfNew && !session.subscriptions.contains(filter.text)));
}

void send_suback(State& state, Client& client, const mqtt::Suback& suback) {
  if (client.session->durable) hold_output(state, client, false);
  send(state, client, suback);
}

}  // namespace

mqtt::Decoded<> on_subscribe(State& state, Client& client, const mqtt::Subscribe& subscribe) {
  if (std::ranges::any_of(subscribe.filters,
                          [](const Filter& each) { return is_shared(each) && each.options.no_local; })) {
    return mqtt::forbidden("a shared subscription cannot be No Local");
  }
  if (is_disk_behind(state) && !state.journal.failing) {
    pause(state, client, Client::Pause::kConsumerBehind);
    return {};
  }
  Session& session = *client.session;
  const std::uint32_t identifier = subscribe.properties.number(mqtt::Property::kSubscriptionId).value_or(0);
  mqtt::Suback suback{PacketType::kSuback, subscribe.packet_id};
  RetainedOwed owed(state);
  for (const Filter& filter : subscribe.filters) {
    if (const auto refusal = objection(state, session, filter, owed)) {
      log::warning("refused {} a subscription to '{}': {}", label(client), filter.text, refusal->detail);
      suback.reasons.push_back(refusal->reason);
      continue;
    }
    if (wants_retained(session, filter)) owed.add(filter.text);
    Subscription wanted{filter.options, identifier};
    if (client.is_bridge) wanted.options.no_local = wanted.options.retain_as_published = true;
    records::put_subscription(state.journal, filter.text,
                              add_subscription(state, session, filter.text, wanted));
    suback.reasons.push_back(static_cast<Reason>(filter.options.qos));
  }
  send_suback(state, client, suback);
  owed.send(session);
  return {};
}

void on_unsubscribe(State& state, Client& client, const mqtt::Subscribe& unsubscribe) {
  mqtt::Suback unsuback{PacketType::kUnsuback, unsubscribe.packet_id};
  for (const auto& filter : unsubscribe.filters) {
    const bool existed = remove_subscription(state, *client.session, filter.text);
    if (existed) records::erase_subscription(state.journal, *client.session, filter.text);
    unsuback.reasons.push_back(existed ? Reason::kSuccess : Reason::kNoSubscriptionExisted);
  }
  send_suback(state, client, unsuback);
}

}  // namespace weir::broker
