#pragma once

#include "broker/local.h"
#include "broker/state.h"

// The logic behind local.h, which states the contracts.
namespace weir::broker {

Result<Session*> open_local(State& state, ConsumerOptions options);
void close_local(State& state, Session& session);

Result<> check_filters(std::span<const std::string> filters);
// The filters must have been checked.
Result<> change_local_filters(State& state, Session& session, std::span<const std::string> add,
                              std::span<const std::string> remove);

// Appends to `batch`.
void take_local(State& state, Session& session, std::vector<Delivery>& batch, std::size_t limit,
                bool only_urgent = false);

Result<> check_commit(const Commit& commit);
// The commit must have been checked, and is left hollow. `from` may be null.
void apply_commit(State& state, Commit& commit, Session* from);

bool is_congested(const State& state, const Session* asker);

}  // namespace weir::broker
