#include "broker/subscribe.h"

#include <algorithm>

#include "base/log.h"
#include "broker/condition.h"
#include "broker/output.h"
#include "broker/records.h"
#include "broker/routing.h"
#include "broker/sessions.h"
#include "data/encoding.h"
#include "mqtt/wire.h"

namespace weir::broker {
namespace {

using mqtt::PacketType;
using mqtt::Reason;
using Filter = mqtt::Subscribe::Filter;

// The retained messages that one packet's filters have asked for.
class RetainedOwed {
 public:
  explicit RetainedOwed(State& state) : state_(state), work_before_(state.work) {}

  // The ACL comes first, so a content filter is never run on what its owner may not read.
  void add(std::string_view filter, const Subscription& subscription, const match::ContentFilter* condition) {
    std::vector<SharedMessage> found = retained_matching(state_, subscription.parsed.filter);
    std::erase_if(found, [&](const SharedMessage& message) {
      return !subscription.session->permissions.may_receive(message->topic);
    });
    if (condition != nullptr) state_.content.keep_passing(*condition, found, state_.work);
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

struct Refusal {
  Reason reason;
  std::string why;
};

// A subscription that has passed every check.
struct Request {
  Subscription wanted;
  std::optional<match::ContentFilter> condition;
};

std::vector<std::string_view> where_properties(const mqtt::Subscribe& subscribe) {
  std::vector<std::string_view> found;
  for (const mqtt::PropertyEntry& entry : subscribe.properties.entries()) {
    if (entry.name == "where") found.push_back(entry.text);
  }
  return found;
}

tl::expected<Request, Refusal> examine(State& state, const Session& session, const Filter& filter,
                                       std::span<const std::string_view> wheres, const RetainedOwed& owed) {
  const auto refuse = [](Reason reason, std::string why) {
    return tl::unexpected(Refusal{reason, std::move(why)});
  };
  const auto parsed = mqtt::parse_subscription(filter.text);
  if (!parsed) return refuse(Reason::kTopicFilterInvalid, "it is not a valid filter");
  const auto& refused = state.settings.refused_filters;
  if (std::ranges::find(refused, parsed->filter) != refused.end())
    return refuse(Reason::kUnspecifiedError, "the configuration refuses it");
  if (wheres.size() + (parsed->where.empty() ? 0 : 1) > 1)
    return refuse(Reason::kTopicFilterInvalid, "it has more than one content filter; join them with AND");
  if (!wheres.empty() && wheres[0].empty())
    return refuse(Reason::kTopicFilterInvalid, "its content filter is empty");
  if (owed.is_excessive())
    return refuse(Reason::kQuotaExceeded,
                  "its packet asks for too many retained messages or content filters");
  Subscription wanted{filter.options, 0, wheres.empty() ? parsed->condition() : std::string(wheres[0])};
  const auto old = session.subscriptions.find(filter.text);
  const std::size_t freed =
      old == session.subscriptions.end() ? 0 : subscription_cost(filter.text, old->second.condition);
  const std::size_t cost = subscription_cost(filter.text, wanted.condition);
  if (session.subscription_bytes - freed + cost > state.settings.subscription_bytes)
    return refuse(Reason::kQuotaExceeded, "the session has too many subscriptions");
  // What a condition adds to its index is known only afterwards, so the last one may pass the limit.
  const bool is_unchanged = old != session.subscriptions.end() && old->second.condition == wanted.condition;
  if (!is_unchanged && subscription_memory(state) + subscription_memory(filter.text, wanted.condition) >
                           state.settings.total_subscription_bytes)
    return refuse(Reason::kQuotaExceeded, "the server's subscriptions are at their limit");
  if (state.journal.failing && is_disk_behind(state) && (session.durable || filter.options.qos > 0))
    return refuse(Reason::kQuotaExceeded, "the store cannot be written");
  // A few bytes of a regular expression can take tens of milliseconds, and those are the ones refused.
  constexpr std::uint64_t kWorkToCompileAByte = 8, kWorkToCompileARegex = 100'000;
  std::size_t regexes = 0;
  auto condition = compile_condition(wanted.condition, &regexes);
  state.work +=
      kWorkToCompileAByte * wanted.condition.size() + kWorkToCompileARegex * regexes * (condition ? 1 : 10);
  if (!condition) return refuse(Reason::kTopicFilterInvalid, condition.error().message);
  return Request{std::move(wanted), std::move(*condition)};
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

tl::expected<void, Refusal> grant(State& state, Client& client, const Filter& filter, Request& request,
                                  RetainedOwed& owed) {
  Session& session = *client.session;
  if (client.is_bridge) request.wanted.options.no_local = request.wanted.options.retain_as_published = true;
  const bool retained = wants_retained(session, filter);
  const match::ContentFilter* condition = request.condition ? &*request.condition : nullptr;
  const Result<Subscription*> added =
      add_subscription(state, session, filter.text, request.wanted, condition);
  if (!added) return tl::unexpected(Refusal{Reason::kQuotaExceeded, added.error().message});
  records::put_subscription(state.journal, filter.text, **added);
  if (retained) owed.add(filter.text, **added, condition);
  return {};
}

// It is left out if the client has not asked for it, or has no room for it [MQTT-3.9.2-1].
std::string reason_property(const Client& client, std::string_view why, std::size_t filters) {
  constexpr std::size_t kLongest = 400, kHeaderBytes = 16;
  const std::string text = excerpt(why, kLongest);
  std::string property;
  if (client.wants_reasons && !why.empty() && mqtt::is_valid_string(text) &&
      kHeaderBytes + filters + text.size() <= client.max_packet_bytes)
    mqtt::add_property(property, mqtt::Property::kReasonString, text);
  return property;
}

// What MQTT itself rules out, as opposed to Weir's limits and prefixes.
bool is_ill_formed(const Filter& filter) {
  return !mqtt::is_valid_filter(filter.text) && !is_shared(filter) && !filter.text.starts_with("$where/") &&
         static_cast<std::size_t>(std::ranges::count(filter.text, '/')) < mqtt::kMaxTopicLevels;
}

mqtt::Decoded<> check_answerable(const Client& client, const mqtt::Subscribe& request) {
  // Before MQTT 5 no code says that a filter is invalid [MQTT-4.8.0-1].
  if (client.version != mqtt::Version::k5 && std::ranges::any_of(request.filters, is_ill_formed))
    return mqtt::malformed("a topic filter is empty or has a misplaced wildcard");
  const std::size_t body = 3 + request.filters.size();
  if (1 + mqtt::varint_size(body) + body > client.max_packet_bytes)
    return mqtt::violation(Reason::kPacketTooLarge, "the answer would be over the client's own size limit");
  return {};
}

bool adds_content_filter(const mqtt::Subscribe& subscribe) {
  return subscribe.properties.user("where") ||
         std::ranges::any_of(subscribe.filters, [](const Filter& filter) {
           const auto parsed = mqtt::parse_subscription(filter.text);
           return parsed && !parsed->where.empty();
         });
}

}  // namespace

mqtt::Decoded<> on_subscribe(State& state, Client& client, const mqtt::Subscribe& subscribe) {
  if (const auto answerable = check_answerable(client, subscribe); !answerable) return answerable;
  if (std::ranges::any_of(subscribe.filters,
                          [](const Filter& each) { return is_shared(each) && each.options.no_local; })) {
    return mqtt::forbidden("a shared subscription cannot be No Local");
  }
  if ((is_disk_behind(state) && !state.journal.failing) ||
      (state.jobs.restarted > 0 && adds_content_filter(subscribe))) {
    pause(state, client, Client::Pause::kConsumerBehind);
    return {};
  }
  Session& session = *client.session;
  const std::uint32_t identifier = subscribe.properties.number(mqtt::Property::kSubscriptionId).value_or(0);
  mqtt::Suback suback{PacketType::kSuback, subscribe.packet_id};
  RetainedOwed owed(state);
  const std::vector<std::string_view> wheres = where_properties(subscribe);
  std::string first_refusal;
  for (const Filter& filter : subscribe.filters) {
    const auto granted = examine(state, session, filter, wheres, owed).and_then([&](Request request) {
      request.wanted.identifier = identifier;
      return grant(state, client, filter, request, owed);
    });
    suback.reasons.push_back(granted ? static_cast<Reason>(filter.options.qos) : granted.error().reason);
    if (granted) continue;
    log::warning("refused {} a subscription to '{}': {}", label(client), filter.text, granted.error().why);
    if (first_refusal.empty()) first_refusal = granted.error().why;
  }
  const std::string properties = reason_property(client, first_refusal, subscribe.filters.size());
  suback.properties = {properties};
  send_suback(state, client, suback);
  owed.send(session);
  return {};
}

mqtt::Decoded<> on_unsubscribe(State& state, Client& client, const mqtt::Subscribe& unsubscribe) {
  if (const auto answerable = check_answerable(client, unsubscribe); !answerable) return answerable;
  mqtt::Suback unsuback{PacketType::kUnsuback, unsubscribe.packet_id};
  for (const auto& filter : unsubscribe.filters) {
    const bool existed = remove_subscription(state, *client.session, filter.text);
    if (existed) records::erase_subscription(state.journal, *client.session, filter.text);
    unsuback.reasons.push_back(existed ? Reason::kSuccess : Reason::kNoSubscriptionExisted);
  }
  send_suback(state, client, unsuback);
  return {};
}

}  // namespace weir::broker
