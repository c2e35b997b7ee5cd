#include "broker/subscription_index.h"

#include <algorithm>

#include "broker/client.h"
#include "broker/local.h"

namespace weir::broker {
namespace {

enum Readiness : std::uint8_t { kForbidden, kAway, kBusy, kIdle };

// A peer's messages always queue, since they leave in batches.
Readiness peer_readiness(const Subscription& member, const Message& message) {
  constexpr std::size_t kBusyBytes = 1 << 20;
  const Session& session = *member.session;
  if (!message.origin.empty()) return kForbidden;
  if (member.away || session.local->away || !session.is_attended()) return kAway;
  return session.total(&Queue::bytes) > kBusyBytes ? kBusy : kIdle;
}

Readiness readiness(const Subscription& member, const Message& message) {
  const Session& session = *member.session;
  if (session.local) return peer_readiness(member, message);
  if (!session.permissions.may_receive(message.topic)) return kForbidden;
  if (session.client == nullptr) return kAway;
  return session.has_backlog() || session.client->blocked ? kBusy : kIdle;
}

void include(const Subscription& subscription, const Message& message, Recipient& recipient) {
  apply_subscription(subscription, message.qos, recipient.handling);
  recipient.handling.retain |= message.retain && subscription.options.retain_as_published;
}

void join(std::vector<Subscription*>& list, Subscription& subscription) {
  subscription.position = list.size();
  list.push_back(&subscription);
}

void leave(std::vector<Subscription*>& list, const Subscription& subscription) {
  list.back()->position = subscription.position;
  list[subscription.position] = list.back();
  list.pop_back();
}

// Members share only if they ask for the same messages.
std::string group_key(const mqtt::SharedFilter& parsed, const std::string& condition) {
  return std::string(parsed.group).append(1, '/').append(parsed.filter).append(1, '\0') + condition;
}

std::string filtered_group_key(const Subscription& subscription) {
  return group_key(subscription.parsed, subscription.condition);
}

bool has_share(std::string_view shares, const Subscription& member) {
  if (shares.empty()) return false;
  const std::string key = filtered_group_key(member);
  for (ByteReader in(shares); !in.at_end();) {
    if (in.text() == key) return true;
  }
  return false;
}

}  // namespace

void add_share(std::string& shares, std::string_view subscription) {
  if (const auto parsed = mqtt::parse_subscription(subscription))
    ByteWriter(shares).text(group_key(*parsed, parsed->condition()));
}

std::size_t filter_cost(std::string_view path) {
  constexpr std::size_t kLevelBytes = 128;
  return 2 * path.size() + kLevelBytes * (std::ranges::count(path, '/') + 1);
}

void apply_subscription(const Subscription& subscription, std::uint8_t published_qos, Handling& handling) {
  const LocalEnd* local = subscription.session->local.get();
  if (local != nullptr && local->log_qos0) handling.qos = 1;
  handling.qos = std::max(handling.qos, std::min(published_qos, subscription.options.qos));
  if (subscription.identifier != 0) {
    mqtt::add_property(handling.subscription_ids, mqtt::Property::kSubscriptionId, subscription.identifier);
  }
}

void SubscriptionIndex::add(Subscription& subscription) {
  const auto [group, filter, where] = subscription.parsed;
  if (subscription.filter_id == 0) {
    Subscribers& subscribers = trie_[filter];
    join(group.empty() ? subscribers.direct : subscribers.groups[std::string(group)].members, subscription);
  } else if (!group.empty()) {
    subscription.filtered_group = &filtered_groups_[filtered_group_key(subscription)];
    join(subscription.filtered_group->members, subscription);
  }
}

void SubscriptionIndex::remove(const Subscription& subscription) {
  if (SharedGroup* filtered = subscription.filtered_group) {
    leave(filtered->members, subscription);
    if (filtered->members.empty()) filtered_groups_.erase(filtered_group_key(subscription));
  }
  if (subscription.filter_id != 0) return;
  const auto [group, filter, where] = subscription.parsed;
  Subscribers& subscribers = trie_[filter];
  const auto shared = subscribers.groups.find(group);
  List& list = group.empty() ? subscribers.direct : shared->second.members;
  leave(list, subscription);
  if (!group.empty() && list.empty()) subscribers.groups.erase(shared);
  if (subscribers.direct.empty() && subscribers.groups.empty()) trie_.erase(filter);
}

void SubscriptionIndex::add_peer(Session& session) {
  if (!std::exchange(session.local->peer, true)) peers_.push_back(&session);
}

void SubscriptionIndex::include_peers(Matches& matches) const {
  for (Session* peer : peers_) recipient_for(*peer, matches.recipients).handling.qos = 1;
}

inline void SubscriptionIndex::include_direct(const Subscription& subscription, const Message& message,
                                              const Session* publisher, Matches& matches) const {
  Session& session = *subscription.session;
  if (subscription.options.no_local && &session == publisher) return;
  if (!message.origin.empty() && (subscription.only_here || session.takes_only_here())) return;
  if (!session.permissions.may_receive(message.topic)) return;
  include(subscription, message, recipient_for(session, matches.recipients));
}

void SubscriptionIndex::include_passed(const Message& message, const Session* publisher, Matches& matches) {
  for (const Subscription* subscription : matches.passed) {
    SharedGroup* group = subscription->filtered_group;
    if (group == nullptr) {
      include_direct(*subscription, message, publisher, matches);
    } else if (std::exchange(group->stamp, stamp_) != stamp_) {
      if (const Subscription* member = choose(*group, message, matches)) chosen_.push_back(member);
    }
  }
  matches.passed.clear();
}

void SubscriptionIndex::match(const Message& message, const Session* publisher, Matches& matches) {
  matches.recipients.clear();
  matches.repeats.clear();
  chosen_.clear();
  ++stamp_;
  trie_.for_filters_matching(message.topic, [&](Subscribers& subscribers) {
    for (const Subscription* subscription : subscribers.direct)
      include_direct(*subscription, message, publisher, matches);
    for (auto& [name, group] : subscribers.groups) {
      if (const Subscription* member = choose(group, message, matches)) chosen_.push_back(member);
    }
  });
  include_passed(message, publisher, matches);
  if (message.retain && message.origin.empty() && !message.topic.starts_with("$SYS/")) include_peers(matches);
  for (const Subscription* member : chosen_) {
    Session& session = *member->session;
    if (session.local) {
      // One copy crosses, however many groups it is for.
      Recipient& recipient = recipient_for(session, matches.recipients);
      include(*member, message, recipient);
      ByteWriter(recipient.handling.subscription_ids).text(filtered_group_key(*member));
      continue;
    }
    const bool repeat = session.match_stamp == stamp_;
    if (repeat) matches.repeats.push_back({&session});
    include(*member, message, repeat ? matches.repeats.back() : recipient_for(session, matches.recipients));
  }
}

// Members take turns, but one that is away or behind is passed over for one that is not.
const Subscription* SubscriptionIndex::choose(SharedGroup& group, const Message& message,
                                              const Matches& matches) {
  if (!message.origin.empty() && !has_share(matches.shares, *group.members.front())) return nullptr;
  const Subscription* best = nullptr;
  Readiness best_readiness = kForbidden;
  for (std::size_t i = 1; i <= group.members.size() && best_readiness != kIdle; ++i) {
    const Subscription* member = group.members[(group.turn + i) % group.members.size()];
    const Readiness member_readiness = readiness(*member, message);
    if (member_readiness <= best_readiness) continue;
    best = member;
    best_readiness = member_readiness;
  }
  if (best != nullptr) group.turn = best->position;
  return best;
}

Recipient& SubscriptionIndex::recipient_for(Session& session, std::vector<Recipient>& recipients) const {
  if (session.match_stamp != stamp_) {
    session.match_stamp = stamp_;
    session.match_index = static_cast<std::uint32_t>(recipients.size());
    recipients.emplace_back().session = &session;
  }
  return recipients[session.match_index];
}

}  // namespace weir::broker
