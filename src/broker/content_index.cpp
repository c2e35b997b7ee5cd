#include "broker/content_index.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <set>

#include "base/check.h"
#include "broker/client.h"
#include "broker/content_set.h"
#include "broker/subscription_index.h"

namespace weir::broker {
namespace {

// In the index's units, which are of the order of 0.1 ns.
constexpr std::uint64_t kUnitsToDecode = 3000, kUnitsToDecodeAByte = 10, kUnitsPerWork = 500;

std::uint64_t decoding_cost(const Message& message) {
  return kUnitsToDecode + kUnitsToDecodeAByte * message.payload.size();
}

constexpr std::size_t kCacheLine = 64, kHotSessionBytes = 4 * kCacheLine;

void prefetch(const void* start, std::size_t size) {
  for (std::size_t offset = 0; offset < size; offset += kCacheLine)
    __builtin_prefetch(static_cast<const char*>(start) + offset);
}

}  // namespace

struct ContentIndex::Workspace {
  match::DecodedMessage decoded;
  match::Scratch scratch;
  std::vector<FilterId> ids;
};

struct ContentIndex::Filters {
  struct Filed {
    const Subscription* subscription = nullptr;
    SetsByUser::iterator set;
  };

  absl::flat_hash_map<FilterId, Filed> by_id;
  std::set<FilterId> replacements;
};

ContentIndex::ContentIndex()
    : filters_(std::make_unique<Filters>()), workspace_(std::make_unique<Workspace>()) {}
ContentIndex::~ContentIndex() = default;

Result<FilterId> ContentIndex::add(const Session& owner, std::string_view topic_filter,
                                   const match::ContentFilter& filter) {
  const std::string user = owner.permissions.unrestricted() ? "" : "user " + owner.username.value_or("");
  const SetsByUser* known = sets_.find(topic_filter);
  const auto set =
      known != nullptr && known->contains(user) ? known->at(user) : std::make_shared<ContentSet>();
  const std::lock_guard lock(readers);
  purge(*set);
  WEIR_TRY(set->filters.add(++last_id_, filter));
  ++set->owners[&owner];
  set->filing_bytes = sizeof(ContentSet) + filter_cost(topic_filter) + user.size();
  recount(*set);
  ++count_;
  filters_->by_id[last_id_].set = sets_[topic_filter].try_emplace(user, set).first;
  return last_id_;
}

void ContentIndex::bind(const Subscription& subscription, bool is_replacement) {
  if (is_replacement) filters_->replacements.insert(subscription.filter_id);
  filters_->by_id[subscription.filter_id].subscription = &subscription;
}

void ContentIndex::remove(const Subscription& subscription) {
  --count_;
  filters_->replacements.erase(subscription.filter_id);
  const SetsByUser::iterator filed = filters_->by_id.extract(subscription.filter_id).mapped().set;
  ContentSet& set = *filed->second;
  set.removed.push_back(subscription.filter_id);
  if (--set.owners[subscription.session] == 0) set.owners.erase(subscription.session);
  if (!set.owners.empty()) return set.jobs == 0 ? purge(set) : void();
  recount(set);
  SetsByUser& sets = sets_[subscription.parsed.filter];
  sets.erase(filed);
  if (sets.empty()) sets_.erase(subscription.parsed.filter);
}

void ContentIndex::release(ContentSet& set) {
  if (--set.jobs == 0) purge(set);
}

void ContentIndex::purge(ContentSet& set) {
  for (const FilterId id : std::exchange(set.removed, {})) set.filters.remove(id);
  recount(set);
}

void ContentIndex::recount(ContentSet& set) {
  bytes_ -= set.counted_bytes;
  set.counted_bytes = set.owners.empty() ? 0 : set.filing_bytes + set.filters.bytes();
  bytes_ += set.counted_bytes;
}

std::vector<const Subscription*> ContentIndex::added_after(FilterId id, bool only_replacements) const {
  std::vector<FilterId> ids;
  if (only_replacements) {
    ids.assign(filters_->replacements.upper_bound(id), filters_->replacements.end());
  } else {
    while (id < last_id_) ids.push_back(++id);
  }
  std::vector<const Subscription*> added;
  resolve(ids, added);
  return added;
}

// A reload may have changed what a set's owners can read, so they are asked each time; the first usually
// settles it.
void ContentIndex::find_sets(std::string_view topic, ContentSets& sets) {
  const auto may_read = [topic](const auto& owner) { return owner.first->permissions.may_receive(topic); };
  sets.clear();
  sets_.for_filters_matching(topic, [&](const SetsByUser& by_user) {
    for (const auto& [user, set] : by_user) {
      if (std::ranges::any_of(set->owners, may_read)) sets.push_back(set);
    }
  });
}

bool ContentIndex::match(const Message& message, const ContentSets& sets, std::uint64_t budget,
                         std::vector<FilterId>& ids, std::uint64_t& work) {
  auto& [decoded, scratch, found] = *workspace_;
  std::uint64_t cost = sets.size() * decoding_cost(message);
  if (cost > budget) return false;
  for (const auto& set : sets) {
    set->filters.prepare({message.topic, message.payload}, decoded);
    cost += decoded.probe().whole().cost() * cost_factor(message);
    if (cost > budget) return false;
    found.clear();
    set->filters.index().run(decoded.probe(), decoded.probe().whole(), scratch, found);
    set->filters.index().finish(found);
    ids.insert(ids.end(), found.begin(), found.end());
  }
  work += cost / kUnitsPerWork;
  return true;
}

void ContentIndex::resolve(std::span<const FilterId> ids,
                           std::vector<const Subscription*>& subscriptions) const {
  subscriptions.clear();
  // Among many filters each step towards a subscriber misses the cache, under the broker's lock. Taking one
  // step for all of them at a time lets the misses overlap.
  const auto& by_id = filters_->by_id;
  for (const FilterId id : ids) by_id.prefetch(id);
  for (const FilterId id : ids) {
    if (const auto found = by_id.find(id); found != by_id.end())
      subscriptions.push_back(found->second.subscription);
  }
  for (const Subscription* each : subscriptions) prefetch(each, sizeof(Subscription));
  for (const Subscription* each : subscriptions) prefetch(each->session, kHotSessionBytes);
  for (const Subscription* each : subscriptions) {
    if (const Client* client = each->session->client) prefetch(client, sizeof(Client));
  }
}

void ContentIndex::keep_passing(const match::ContentFilter& filter, std::vector<SharedMessage>& messages,
                                std::uint64_t& work) {
  if (messages.empty()) return;
  const ContentSets alone{std::make_shared<ContentSet>()};
  WEIR_CHECK(alone[0]->filters.add(1, filter));
  std::vector<FilterId> ids;
  std::erase_if(messages, [&](const SharedMessage& message) {
    ids.clear();
    match(*message, alone, UINT64_MAX, ids, work);
    return ids.empty();
  });
}

}  // namespace weir::broker
