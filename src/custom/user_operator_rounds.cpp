// The part of UserOperator that turns its backlog into jobs, and their outcomes into answers to apply.
#include <algorithm>

#include "custom/user_operator.h"

namespace weir::custom {

using operators::kNoSlot;
using operators::Slot;
using Expects = Job::Expects;

namespace {

constexpr std::size_t kRoundBytes = std::size_t{4} << 20;
// A state is asked for once the requests that it would replace are as large as it was, and so costs no more
// than they do. The counts keep a small one from being asked for with every row, and bound a restart's work.
constexpr std::size_t kFewestRequestsPerSnapshot = 8, kMostRequestsPerSnapshot = 10'000;

}  // namespace

std::size_t UserOperator::replica_of(std::string_view key) const {
  return operators::key_group(key) % supervisor_.replicas();
}

void UserOperator::introduce(std::string_view key, const KeyMemory& memory, Job& job) const {
  if (memory.known_to == supervisor_.generation() || !declaration().snapshots) return;
  if (!memory.state.empty()) job.add(state_request("restore", key, memory.state), Expects::Consent);
  for (const std::string& request : memory.requests) {
    append_replay(job.lines, request);
    job.expects.push_back(Expects::Nothing);
  }
}

void UserOperator::begin_round() {
  std::vector<Job> jobs(supervisor_.replicas());
  for (const std::string& key : std::exchange(evicted_, {})) {
    if (round_.generation == supervisor_.generation())
      jobs[replica_of(key)].add(key_request("forget", key), Expects::Nothing);
    if (const Slot slot = table_.find(key); slot != kNoSlot) states_[slot].known_to = 0;
  }
  round_ = {.generation = supervisor_.generation()};

  struct Unsaved {
    std::size_t requests = 0, bytes = 0, state_bytes = 0;
  };
  std::map<std::string_view, Unsaved> keys;
  std::size_t bytes = 0;
  for (const Request& request : backlog_) {
    const std::size_t index = round_.replicas.size();
    if (index == supervisor_.round_rows() || bytes > kRoundBytes) break;
    round_.replicas.push_back(keying_.keys.empty() ? index % jobs.size() : replica_of(request.key));
    Job& job = jobs[round_.replicas.back()];
    const std::size_t before = job.lines.size();
    if (!declaration().stateless) {
      const auto [unsaved, is_first] = keys.try_emplace(request.key);
      if (const Slot slot = is_first ? table_.find(request.key) : kNoSlot; slot != kNoSlot) {
        const KeyMemory& memory = states_[slot];
        introduce(request.key, memory, job);
        unsaved->second = {memory.requests.size(), memory.request_bytes, memory.state.size()};
      }
      ++unsaved->second.requests;
      unsaved->second.bytes += request.line.size();
    }
    job.add(request.line, Expects::Rows);
    bytes += job.lines.size() - before;
  }

  for (const auto& [key, unsaved] : keys) {
    const bool pays =
        unsaved.requests >= kMostRequestsPerSnapshot ||
        (unsaved.requests >= kFewestRequestsPerSnapshot && unsaved.bytes >= unsaved.state_bytes);
    // Giving a program that is not deterministic the same rows again would not bring it to the same state.
    if (!declaration().snapshots || (declaration().deterministic && !pays)) continue;
    jobs[replica_of(key)].add(key_request("snapshot", key), Expects::State);
    round_.snapshots.emplace_back(key);
  }
  supervisor_.begin(std::move(jobs), round_.replicas.size());
}

std::string UserOperator::write_answers() {
  std::vector<std::size_t> taken(supervisor_.replicas());
  const auto next = [&](std::size_t replica) -> const Answer& {
    return supervisor_.answers(replica)[taken[replica]++];
  };
  std::string answers;
  ByteWriter out(answers);
  out.varint(round_.replicas.size());
  for (const std::size_t replica : round_.replicas) {
    const Answer& answer = next(replica);
    out.fixed(answer.error.empty() ? Fate::Answered : Fate::Refused);
    out.text(answer.error.empty() ? answer.rows : answer.error);
  }
  out.varint(round_.snapshots.size());
  for (const std::string& key : round_.snapshots) {
    out.text(key);
    out.text(next(replica_of(key)).state);
  }
  supervisor_.adapt(backlog_.size());
  return answers;
}

std::optional<std::string> UserOperator::poll(Micros longest_wait) {
  using Verdict = Supervisor::Verdict;
  while (!backlog_.empty() && !health().gave_up) {
    if (!supervisor_.is_busy()) begin_round();
    const Verdict verdict = supervisor_.check(longest_wait);
    if (verdict == Verdict::Waiting) break;
    if (verdict == Verdict::Done) return write_answers();
    if (verdict != Verdict::Skip) continue;
    std::string answers;
    ByteWriter out(answers);
    out.varint(1);
    out.fixed(Fate::Skipped);
    out.text({});
    out.varint(0);
    return answers;
  }
  return std::nullopt;
}

}  // namespace weir::custom
