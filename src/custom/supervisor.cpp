#include "custom/supervisor.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "base/log.h"

namespace weir::custom {
namespace {

constexpr std::size_t kMaxRoundRows = 1024;
constexpr std::size_t kRoundAnswerBytes = std::size_t{4} << 20;
// Output comes at the end of a round, so a slow program is given few rows at a time.
constexpr Micros kRoundTime = 50 * kMillisecond;
constexpr Micros kCalmBeforeShrinking = 30 * kSecond;

}  // namespace

Supervisor::Supervisor(Declaration declaration, std::string_view args, Hosting hosting,
                       std::optional<Micros> latency)
    : declaration_(std::move(declaration)),
      start_request_(start_request(declaration_, args)),
      hosting_(std::move(hosting)),
      latency_(latency) {}

void Supervisor::begin(std::vector<Job> jobs, std::size_t rows) {
  WEIR_CHECK(hosting_.launcher && !busy_ && jobs.size() == replicas_);
  if (lanes_.empty() && health_.back_off > 0) ++health_.restarts;
  lanes_.resize(replicas_);
  busy_ = true;
  rows_ = rows;
  requests_ = 0;
  work_ = 0;
  for (std::size_t i = 0; i < replicas_; ++i) {
    Lane& lane = lanes_[i];
    lane.answers.clear();
    lane.working = !jobs[i].expects.empty();
    if (!lane.working) continue;
    if (!lane.runner) lane.runner = hosting_.launcher->launch(declaration_.name, start_request_);
    requests_ += jobs[i].expects.size();
    jobs[i].delay = health_.back_off;
    lane.runner->submit(std::move(jobs[i]));
  }
}

Supervisor::Verdict Supervisor::check(Micros longest_wait) {
  for (Lane& lane : lanes_) {
    std::optional<Outcome> outcome = lane.working ? lane.runner->take(longest_wait) : std::nullopt;
    if (!outcome) continue;
    if (outcome->kind != Outcome::Kind::Done) return on_failure(*outcome);
    lane.working = false;
    lane.answers = std::move(outcome->answers);
    if (std::exchange(lane.pid, outcome->pid) == 0) health_.pids.push_back(outcome->pid);
    work_ += outcome->busy;
    ended_ = std::max(ended_, outcome->ended);
  }
  if (std::ranges::any_of(lanes_, &Lane::working)) return Verdict::Waiting;
  if (health_.failures_in_a_row > 0) log::info("operator {} works again", declaration_.name);
  busy_ = false;
  health_.failures_in_a_row = strikes_ = 0;
  health_.back_off = 0;
  rows_under_suspicion_ -= std::min(rows_under_suspicion_, rows_);
  return Verdict::Done;
}

void Supervisor::end_programs() {
  lanes_.clear();
  health_.pids.clear();
  busy_ = false;
  ++generation_;
}

Supervisor::Verdict Supervisor::on_failure(const Outcome& outcome) {
  end_programs();
  if (outcome.kind == Outcome::Kind::Outdated) {
    health_.back_off = 0;
    return Verdict::Again;
  }
  ++health_.failures;
  ++health_.failures_in_a_row;
  health_.last_error = outcome.error;
  health_.back_off = std::clamp(2 * health_.back_off, kFirstBackOff, kLongestBackOff);

  // A program that does not start is no row's fault, though there is no use in waiting for it for ever.
  const bool started = outcome.kind == Outcome::Kind::Failed;
  if (started) rows_under_suspicion_ = std::max(rows_under_suspicion_, rows_);
  if (started ? rows_ == 1 : hosting_.gives_up) ++strikes_;
  const bool exhausted = declaration_.attempts > 0 && strikes_ >= declaration_.attempts;
  health_.gave_up = exhausted && hosting_.gives_up;
  if (health_.gave_up) return Verdict::GiveUp;
  log::warning("operator {} will be restarted in {}: {}", declaration_.name,
               format_duration(health_.back_off), outcome.error);
  if (!exhausted) return Verdict::Again;
  log::error("operator {} skips a row that it has failed on {} times", declaration_.name, strikes_);
  strikes_ = 0;
  --rows_under_suspicion_;
  return Verdict::Skip;
}

void Supervisor::adapt(std::size_t backlog) {
  std::size_t bytes = 1;
  for (Lane& lane : lanes_) {
    for (const Answer& answer : std::exchange(lane.answers, {}))
      bytes += answer.rows.size() + answer.state.size();
  }
  const double per_request = static_cast<double>(work_ + 1) / static_cast<double>(requests_);
  if (latency_) {
    const double wanted =
        std::ceil(per_request * static_cast<double>(backlog) / static_cast<double>(*latency_));
    const auto needed = static_cast<std::size_t>(std::clamp<double>(wanted, 1, declaration_.max_replicas));
    if (needed > replicas_ || (needed < replicas_ && ended_ - last_needed_ > kCalmBeforeShrinking)) {
      const std::size_t before = std::exchange(replicas_, std::max(needed, replicas_ - 1));
      log::info("operator {} goes from {} to {} replicas", declaration_.name, before, replicas_);
      end_programs();
      last_needed_ = ended_;
    }
    if (needed >= replicas_) last_needed_ = ended_;
  }
  const auto time = static_cast<double>(std::min(kRoundTime, latency_.value_or(kNever) / 2));
  const auto in_time = static_cast<std::size_t>(time / per_request) * replicas_;
  round_rows_ = std::max(
      replicas_, std::min({in_time, kRoundAnswerBytes * rows_ / bytes, 4 * round_rows_, kMaxRoundRows}));
}

}  // namespace weir::custom
