#pragma once

#include <optional>

#include "custom/protocol.h"

namespace weir::custom {

// Requests that are written without waiting for each other's answers.
struct Job {
  enum class Expects : std::uint8_t {
    Rows,     // Or an error, which refuses that one request.
    Nothing,  // Of use: the answer is dropped.
    Consent,  // An error fails the job.
    State
  };
  std::string lines;
  std::vector<Expects> expects;  // Of each line.
  Micros delay = 0;              // Before anything is done.

  void add(std::string_view line, Expects what) {
    lines += line;
    expects.push_back(what);
  }
};

struct Outcome {
  enum class Kind : std::uint8_t {
    Done,
    NotStarted,
    Failed,
    Outdated  // The configuration now names another program, or other limits.
  };
  Kind kind = Kind::Done;
  std::string error;
  std::vector<Answer> answers;  // Those that were to be Rows or a State.
  int pid = 0;
  Micros busy = 0;  // Without the delay and the start.
  Instant ended = 0;
};

// One life of one program. It starts with the first job, and is over after any outcome but Done.
class Runner {
 public:
  // Ends the program, and does not wait for that.
  virtual ~Runner() = default;
  // One job at a time.
  virtual void submit(Job job) = 0;
  virtual std::optional<Outcome> take(Micros longest_wait) = 0;
};

// Any thread may use it.
class Launcher {
 public:
  virtual ~Launcher() = default;
  virtual std::unique_ptr<Runner> launch(const std::string& name, const std::string& start_request) = 0;
};

}  // namespace weir::custom
