#pragma once

#include "custom/runner.h"

namespace weir::custom {

struct Health {
  std::uint64_t failures = 0;
  std::uint64_t restarts = 0;
  std::uint32_t failures_in_a_row = 0;
  Micros back_off = 0;  // Before the next start.
  std::string last_error;
  std::vector<int> pids;  // Of the programs that have answered and not failed since.
  bool gave_up = false;
};

// Decides how many copies of an operator's program run, how many rows they are given at a time, and what
// follows a failure. A round is one job for each copy, and counts only if all of them succeed.
class Supervisor {
 public:
  static constexpr Micros kFirstBackOff = 100 * kMillisecond;
  static constexpr Micros kLongestBackOff = 30 * kSecond;

  // With a `latency`, there are as many copies as it takes to work off the backlog in that time.
  Supervisor(Declaration declaration, std::string_view args, Hosting hosting, std::optional<Micros> latency);

  std::size_t replicas() const { return replicas_; }
  std::size_t round_rows() const { return rows_under_suspicion_ > 0 ? 1 : round_rows_; }
  // Changes whenever the programs are replaced by ones that know nothing.
  std::uint64_t generation() const { return generation_; }
  const Health& health() const { return health_; }

  bool is_busy() const { return busy_; }
  // A job for each replica.
  void begin(std::vector<Job> jobs, std::size_t rows);
  enum class Verdict : std::uint8_t { Waiting, Done, Again, Skip, GiveUp };
  Verdict check(Micros longest_wait);
  // After Done.
  std::vector<Answer>& answers(std::size_t replica) { return lanes_[replica].answers; }
  // After those have been used. `backlog` includes the round's own rows.
  void adapt(std::size_t backlog);

 private:
  struct Lane {
    std::unique_ptr<Runner> runner;
    bool working = false;
    int pid = 0;
    std::vector<Answer> answers;
  };
  Verdict on_failure(const Outcome& outcome);
  void end_programs();

  Declaration declaration_;
  std::string start_request_;
  Hosting hosting_;
  std::optional<Micros> latency_;
  Health health_;

  std::vector<Lane> lanes_;
  std::size_t replicas_ = 1;
  std::uint64_t generation_ = 1;
  Instant last_needed_ = 0;  // When all the replicas last were.

  bool busy_ = false;
  std::size_t rows_ = 0, requests_ = 0;
  Micros work_ = 0;
  Instant ended_ = 0;

  std::size_t round_rows_ = 4;
  // After a failure its rows go one at a time, to find the one that caused it.
  std::size_t rows_under_suspicion_ = 0;
  std::uint32_t strikes_ = 0;
};

}  // namespace weir::custom
