#include "broker/content_index.h"

#include "base/check.h"
#include "broker/content_set.h"

namespace weir::broker {
namespace {

// In the index's units, which are of the order of 0.1 ns.
constexpr std::uint64_t kUnitsToDecode = 3000, kUnitsToDecodeAByte = 10, kUnitsPerWork = 500;

std::uint64_t decoding_cost(const Message& message) {
  return kUnitsToDecode + kUnitsToDecodeAByte * message.payload.size();
}

}  // namespace

struct ContentIndex::Workspace {
  match::DecodedMessage decoded;
  match::Scratch scratch;
  std::vector<FilterId> ids;
};

ContentIndex::ContentIndex() : workspace_(std::make_unique<Workspace>()) {}
ContentIndex::~ContentIndex() = default;

Result<FilterId> ContentIndex::add(std::string_view topic_filter, const match::ContentFilter& filter) {
  std::shared_ptr<ContentSet>* known = sets_.find(topic_filter);
  const auto set = known != nullptr ? *known : std::make_shared<ContentSet>();
  const std::lock_guard lock(readers);
  set->purge();
  WEIR_TRY(set->filters.add(++last_id_, filter));
  if (known == nullptr) sets_[topic_filter] = set;
  return last_id_;
}

void ContentIndex::remove(const Subscription& subscription) {
  subscriptions_.erase(subscription.filter_id);
  ContentSet& set = *sets_[subscription.parsed.filter];
  set.removed.push_back(subscription.filter_id);
  if (set.removed.size() == set.filters.size()) return sets_.erase(subscription.parsed.filter);
  if (set.jobs == 0) set.purge();
}

void ContentIndex::find_sets(std::string_view topic, ContentSets& sets) {
  sets.clear();
  sets_.for_filters_matching(topic, [&](const std::shared_ptr<ContentSet>& set) { sets.push_back(set); });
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
  for (const FilterId id : ids) {
    if (const auto found = subscriptions_.find(id); found != subscriptions_.end())
      subscriptions.push_back(found->second);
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
