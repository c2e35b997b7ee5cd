#include "broker/matching.h"

#include <algorithm>
#include <bit>

#include "base/log.h"
#include "broker/condition.h"
#include "broker/consumers.h"
#include "broker/content_match.h"
#include "broker/output.h"
#include "broker/routing.h"

namespace weir::broker {

struct MatchJob {
  MatchJob(const Message& message, const ContentSets& sets, DecoderPool& pool)
      : match(share(message), sets, pool) {}

  ContentMatch match;
  schedule::Task whole;
  SessionId publisher = 0;
  FilterId last_filter = 0;       // The newest that there was when it began.
  std::uint64_t held_client = 0;  // It routes the message itself, by offering it again.
  std::size_t tasks_waiting = 0;
  std::size_t tasks_running = 0;
  schedule::Nanos extension = schedule::kSlice;
  bool is_will = false;
  bool restarted = false;
  bool finished = false;
};

MatchJobs::MatchJobs() : decoders(std::make_unique<DecoderPool>()) {}
MatchJobs::~MatchJobs() = default;

namespace {

using schedule::kNanosPerMicro;
using schedule::Nanos;

// Up to about this much, waking another thread would cost more than it saves.
constexpr Nanos kLightCost = 20 * kNanosPerMicro;
constexpr std::uint64_t kLightUnits = 200'000;
constexpr int kLightShareWhenBusy = 4;
constexpr Nanos kCostToCompileAFilter = 20 * kNanosPerMicro;
constexpr std::size_t kMaxBytesPerChannel = 16 << 20, kJobBytes = 1024;

std::size_t bytes_of(const Message& message) { return kJobBytes + message.size(); }

Nanos estimated_cost(const ContentSets& sets) {
  Nanos cost = 0;
  for (const auto& set : sets) cost += set->cost.value();
  return cost;
}

bool has_line(const State& state, std::string_view topic) {
  return !state.jobs.lines.empty() && state.jobs.lines.contains(std::string(topic));
}

bool match_within(State& state, const Message& message, std::uint64_t budget) {
  MatchJobs& jobs = state.jobs;
  jobs.ids.clear();
  if (!state.content.match(message, jobs.sets, budget, jobs.ids, state.work)) return false;
  state.content.resolve(jobs.ids, state.matches.passed);
  return true;
}

// Matching on the spot holds the broker's lock, for which busy matching threads would wait, and those need
// no waking. So less is done on the spot then, unless a job would pause the publisher or wait for spare time.
bool match_if_light(State& state, const Message& message, ChannelId channel) {
  const bool prefers_threads = !state.jobs.unfinished.empty() && message.qos == 0 && !message.retain &&
                               state.channels.settings(channel).deadline != kNever;
  const int share = prefers_threads ? kLightShareWhenBusy : 1;
  return estimated_cost(state.jobs.sets) <= kLightCost / share &&
         match_within(state, message, kLightUnits / share);
}

// For the sets in state.jobs.sets. Null if the scheduler refuses it.
MatchJob* start_job(State& state, const Message& message, ChannelId channel, SessionId publisher,
                    bool may_refuse) {
  MatchJobs& jobs = state.jobs;
  const Micros deadline = state.channels.settings(channel).deadline;
  const Nanos now = state.now.instant * kNanosPerMicro;
  const schedule::Task whole{++jobs.last_id, channel, estimated_cost(jobs.sets),
                             deadline == kNever ? kNever : now + deadline * kNanosPerMicro};
  const std::size_t tasks = jobs.sets.empty() ? 0 : jobs.scheduler.submit(whole, may_refuse, now);
  if (tasks == 0 && !jobs.sets.empty()) return nullptr;
  MatchJob& job = *jobs.lines[std::string(message.topic)].push(
      std::make_unique<MatchJob>(message, jobs.sets, *jobs.decoders));
  job.whole = whole;
  job.publisher = publisher;
  job.last_filter = state.content.last_id();
  job.tasks_waiting = tasks;
  job.finished = tasks == 0;
  if (!job.finished) jobs.unfinished.emplace(whole.job, &job);
  for (const auto& set : jobs.sets) ++set->jobs;
  jobs.bytes[channel] += bytes_of(message);
  ++state.channels[channel].scheduled;
  return &job;
}

void count_refusal(State& state, ChannelId id) {
  ChannelStatistics& channel = state.channels[id];
  if (std::has_single_bit(++channel.refused)) {
    log::warning("matching is overloaded: refused QoS 0 messages on the channel '{}', {} so far",
                 channel.settings.name, channel.refused);
  }
}

// A message that needs an answer, or that something else may not have room for, waits in its connection.
Screening schedule_matching(State& state, const Message& message, ChannelId channel, Client& publisher) {
  const bool has_room = state.jobs.bytes[channel] < kMaxBytesPerChannel;
  const bool has_deadline = state.channels.settings(channel).deadline != kNever;
  if (message.qos > 0 || message.retain || (!has_room && !has_deadline) || is_congested(state, nullptr)) {
    start_job(state, message, channel, publisher.session->id, false)->held_client = publisher.id;
    return Screening::kHeld;
  }
  if (!has_room || start_job(state, message, channel, publisher.session->id, true) == nullptr)
    count_refusal(state, channel);
  return Screening::kTaken;
}

bool passes_alone(State& state, const Message& message, const Subscription& subscription) {
  const auto filter = compile_condition(subscription.condition);
  std::vector<SharedMessage> unowned{SharedMessage(SharedMessage(), &message)};
  state.content.keep_passing(filter.value().value(), unowned, state.work);
  return !unowned.empty();
}

// Sets state.matches.passed from what a job found. It may have missed the filters that came after it began,
// which is mostly as if the message had come before them. But a subscription that replaces another must lose
// nothing [MQTT-3.8.4-4], and a new one has been sent the retained message that this one replaces.
void conclude_matching(State& state, const Message& message, std::span<const FilterId> found,
                       FilterId last_filter) {
  std::vector<const Subscription*>& passed = state.matches.passed;
  state.content.resolve(found, passed);
  if (last_filter == state.content.last_id()) return;
  std::vector<const Subscription*> missed = state.content.added_after(last_filter, !message.retain);
  std::erase_if(missed, [&](const Subscription* each) {
    return !mqtt::matches(each->parsed.filter, message.topic) ||
           !each->session->permissions.may_receive(message.topic);
  });
  if (missed.empty()) return;
  state.content.find_sets(message.topic, state.jobs.sets);
  if (std::ssize(missed) * kCostToCompileAFilter > estimated_cost(state.jobs.sets))
    return match_at_once(state, message);
  for (const Subscription* each : missed) {
    if (std::ranges::count(passed, each) == 0 && passes_alone(state, message, *each)) passed.push_back(each);
  }
}

void hand_on(State& state, const MatchJob& job) {
  const Message& message = job.match.message();
  std::vector<FilterId>& ids = state.jobs.ids;
  ids.clear();
  for (const ContentMatch::Part& part : job.match.parts()) {
    ids.insert(ids.end(), part.passed.begin(), part.passed.end());
    state.content.release(*part.set);
  }
  state.jobs.bytes[job.whole.channel] -= bytes_of(message);
  if (state.jobs.abandoned) return;
  if (job.held_client == 0) {
    conclude_matching(state, message, ids, job.last_filter);
    publish_matched(state, message, state.find_session(job.publisher));
  } else if (Client* client = state.find_client(job.held_client)) {
    client->matched =
        std::make_unique<Client::Matched>(Client::Matched{message.arrival, ids, job.last_filter});
    resume(state, *client);
  }
}

void finish_job(State& state, MatchJob& job) {
  MatchJobs& jobs = state.jobs;
  job.finished = true;
  jobs.unfinished.erase(job.whole.job);
  for (const ContentMatch::Part& part : job.match.parts()) part.set->cost.learn(part.spent * kNanosPerMicro);
  if (job.restarted && --jobs.restarted == 0) resume_publishers(state);
  const auto line = jobs.lines.find(std::string(job.match.message().topic));
  while (!line->second.empty() && line->second.front()->finished) hand_on(state, *line->second.pop());
  if (line->second.empty()) jobs.lines.erase(line);
}

// Doubling finds the size of a job that was far underestimated in a few rounds.
void extend_job(State& state, MatchJob& job) {
  schedule::Task more = job.whole;
  more.cost = std::exchange(job.extension, std::min(2 * job.extension, 64 * schedule::kSlice));
  job.tasks_waiting = state.jobs.scheduler.extend(more, state.now.instant * kNanosPerMicro);
}

}  // namespace

Screening screen(State& state, const Message& message, ChannelId channel, Client& publisher) {
  if (publisher.matched) {
    conclude_matching(state, message, publisher.matched->passed, publisher.matched->last_filter);
    return Screening::kMatched;
  }
  state.content.find_sets(message.topic, state.jobs.sets);
  if (!has_line(state, message.topic) && match_if_light(state, message, channel)) return Screening::kMatched;
  return schedule_matching(state, message, channel, publisher);
}

void match_at_once(State& state, const Message& message) {
  state.content.find_sets(message.topic, state.jobs.sets);
  match_within(state, message, UINT64_MAX);
}

bool queue_behind_jobs(State& state, const Message& message, const Session& publisher) {
  if (state.jobs.abandoned || !has_line(state, message.topic)) return false;
  state.content.find_sets(message.topic, state.jobs.sets);
  start_job(state, message, state.channels.of(message.topic), publisher.id, false)->is_will = true;
  return true;
}

void abandon_jobs(State& state) {
  state.jobs.abandoned = true;
  for (const auto& [topic, line] : state.jobs.lines) {
    for (const auto& job : line) {
      if (!job->is_will) continue;
      match_at_once(state, job->match.message());
      publish_matched(state, job->match.message(), state.find_session(job->publisher));
    }
  }
}

std::optional<MatchTask> next_task(State& state, std::size_t core) {
  MatchJobs& jobs = state.jobs;
  while (const auto task = jobs.scheduler.next(core, state.now.instant * kNanosPerMicro)) {
    const auto found = jobs.unfinished.find(task->job);
    if (found == jobs.unfinished.end()) continue;  // It needed fewer tasks than was thought.
    MatchJob& job = *found->second;
    --job.tasks_waiting;
    ++job.tasks_running;
    return MatchTask{task->job, &job.match};
  }
  return std::nullopt;
}

void finish_task(State& state, const MatchTask& task) {
  MatchJob& job = *state.jobs.unfinished.at(task.job);
  if (job.match.was_restarted() && !std::exchange(job.restarted, true)) ++state.jobs.restarted;
  if (--job.tasks_running > 0) return;
  if (job.match.is_done()) return finish_job(state, job);
  if (job.tasks_waiting == 0) extend_job(state, job);
}

}  // namespace weir::broker
