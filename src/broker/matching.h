#pragma once

#include "broker/state.h"

// Content filters on a message's way in. Light matching is done on the spot; heavy matching becomes a job,
// which the scheduler cuts into tasks for the matching threads.
namespace weir::broker {

class ContentMatch;

enum class Screening : std::uint8_t {
  kMatched,  // state.matches.passed is set.
  kTaken,    // It is QoS 0, and will be routed later or has been refused.
  kHeld,     // Its publisher must pause, and when resumed offer it again.
};

inline bool has_content_work(const State& state, const Client& publisher) {
  return !state.content.empty() || !state.jobs.lines.empty() || publisher.matched;
}

Screening screen(State& state, const Message& message, ChannelId channel, Client& publisher);
// Sets state.matches.passed, whatever it costs.
void match_at_once(State& state, const Message& message);
// Takes a message that may not overtake those on its topic which are being matched; false if there is none.
bool queue_behind_jobs(State& state, const Message& message, const Session& publisher);

// When the server stops: publishes the wills that wait, and drops the QoS 0 messages ahead of them.
void abandon_jobs(State& state);

struct MatchTask {
  std::uint64_t job;
  ContentMatch* match;  // Run it for a slice without the broker's lock; it stays until finish_task().
};
std::optional<MatchTask> next_task(State& state, std::size_t core);
void finish_task(State& state, const MatchTask& task);

}  // namespace weir::broker
