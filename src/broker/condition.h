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
Result<std::optional<match::ContentFilter>> compile_condition(std::string_view condition);

// Compiles wanted.condition, and does as add_subscription().
Result<Subscription*> compile_and_subscribe(State& state, Session& session, std::string_view text,
                                            const Subscription& wanted);

// Roughly the memory that a subscription takes.
std::size_t subscription_cost(std::string_view text, std::string_view condition);

}  // namespace weir::broker
