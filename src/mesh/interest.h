#pragma once

#include <map>

#include "broker/local.h"
#include "mesh/network.h"

// What each node subscribes to, as entries. The filters are spread over a fixed number of them, so that a
// change rewrites few, and filters that come and go leave nothing behind.
namespace weir::mesh {

inline constexpr std::string_view kInterestPrefix = "interest.";

// Every key, with an empty value where there is nothing.
std::map<std::string, std::string> interest_entries(std::span<const broker::Interest> interest);
std::vector<broker::Interest> read_interest(std::string_view value);

// For messages that every node is given, such as a rule's output: the shared subscriptions that fall to this
// node, as broker::Commit::Forwarded::shares. Nodes that agree on who is up give each to one of them.
std::string shares_of_this_node(const Network& network);

}  // namespace weir::mesh
