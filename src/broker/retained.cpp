#include "broker/retained.h"

#include <algorithm>

#include "broker/subscription_index.h"

namespace weir::broker {
namespace {

std::size_t cost(const Message& message) {
  return message.payload.empty() ? 0 : message.size() + filter_cost(message.topic);
}

std::string root_of(const Message& message) { return std::string(mqtt::Levels(message.topic).next()); }

}  // namespace

bool Retained::has_room(const Message& message, std::uint64_t limit) {
  if (bytes_ + cost(message) <= limit) return true;
  const Message* old = find(message.topic);
  const std::size_t after = bytes_ + cost(message) - (old == nullptr ? 0 : cost(*old));
  return after <= std::max<std::uint64_t>(limit, bytes_);
}

void Retained::keep(const Message& message, std::string_view stored_key) {
  Kept& kept = trie_[message.topic];
  if (kept.message) forget(*kept.message);
  if (!stored_key.empty()) kept.stored_key = stored_key;
  if (message.payload.empty()) {
    if (!kept.stored_key.empty()) unused_keys_.push_back(std::move(kept.stored_key));
    return trie_.erase(message.topic);
  }
  kept.message = share(message);
  kept.order = next_order_++;
  if (message.topic.starts_with('$')) ++dollar_roots_[root_of(message)];
  ++count_;
  bytes_ += cost(message);
  if (message.expires != kNever) expiring_.emplace(message.expires, kept.message->topic);
}

void Retained::forget(const Message& message) {
  if (message.topic.starts_with('$') && --dollar_roots_[root_of(message)] == 0)
    dollar_roots_.erase(root_of(message));
  --count_;
  bytes_ -= cost(message);
  expiring_.erase({message.expires, message.topic});
}

Retained::Kept* Retained::entry(std::string_view topic) { return trie_.find(topic); }

const Message* Retained::find(std::string_view topic) {
  const Kept* kept = entry(topic);
  return kept == nullptr ? nullptr : kept->message.get();
}

std::vector<SharedMessage> Retained::matching(std::string_view filter, std::uint64_t& steps) {
  std::vector<const Kept*> found;
  steps += trie_.for_topics_matching(filter, [&](const Kept& kept) { found.push_back(&kept); });
  std::ranges::sort(found, {}, &Kept::order);
  std::vector<SharedMessage> messages;
  messages.reserve(found.size());
  for (const Kept* kept : found) messages.push_back(kept->message);
  return messages;
}

std::vector<SharedMessage> Retained::all() {
  std::vector<SharedMessage> messages;
  const auto add = [&](const Kept& kept) { messages.push_back(kept.message); };
  trie_.for_topics_matching("#", add);
  for (const auto& [root, topics] : dollar_roots_) trie_.for_topics_matching(root + "/#", add);
  return messages;
}

std::vector<std::string> Retained::expire(Timestamp now) {
  std::vector<std::string> topics;
  while (!expiring_.empty() && expiring_.begin()->first < now) {
    keep({topics.emplace_back(expiring_.begin()->second)});
  }
  return topics;
}

}  // namespace weir::broker
