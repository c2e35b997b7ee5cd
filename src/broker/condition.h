#pragma once

#include <optional>

#include "broker/state.h"
#include "match/content_filter.h"

// A subscription's content filter, from its text.
namespace weir::broker {

// A local consumer's filter has a group only after one of a peer's prefixes.
std::optional<mqtt::SharedFilter> parse_filter(std::string_view text, bool local);
// "$local/", "$peer/", "$away/" or nothing.
std::string_view cluster_prefix(std::string_view consumer_filter);

// Nothing for an empty condition. The error is one line, for a reason string.
Result<std::optional<match::ContentFilter>> compile_condition(std::string_view condition,
                                                              std::size_t* regexes = nullptr);

// Compiles wanted.condition, and does as add_subscription().
Result<Subscription*> compile_and_subscribe(State& state, Session& session, std::string_view text,
                                            const Subscription& wanted);

// What a subscription uses of its session's allowance. It does not depend on what others have subscribed to.
std::size_t subscription_cost(std::string_view text, std::string_view condition);
// Roughly its memory, without that in ContentIndex::bytes().
std::size_t subscription_memory(std::string_view text, std::string_view condition);
// The memory of all subscriptions.
inline std::size_t subscription_memory(const State& state) {
  return state.counts.subscription_bytes + state.content.bytes();
}

}  // namespace weir::broker
