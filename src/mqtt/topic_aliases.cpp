#include "mqtt/topic_aliases.h"

namespace weir::mqtt {

Decoded<std::string_view> TopicAliases::resolve(std::uint32_t alias, std::string_view topic) {
  if (alias == 0 || alias > kMaximum)
    return violation(Reason::kTopicAliasInvalid, "the alias is out of range");
  if (inbound_.size() < alias) inbound_.resize(alias);
  std::string& known = inbound_[alias - 1];
  if (!topic.empty()) known = topic;
  if (known.empty()) return forbidden("the topic alias was never set");
  return known;
}

TopicAliases::Outbound TopicAliases::assign(std::string_view topic) {
  if (const auto found = outbound_.find(topic); found != outbound_.end()) return {found->second, true};
  if (outbound_.size() == outbound_maximum_) return {};
  const auto alias = static_cast<std::uint16_t>(outbound_.size() + 1);
  outbound_.emplace(topic, alias);
  return {alias, false};
}

}  // namespace weir::mqtt
