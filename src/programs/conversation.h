#pragma once

#include "custom/runner.h"
#include "programs/child.h"
#include "programs/settings.h"

namespace weir::programs {

// Talks to one life of a program, within its limits. Every call blocks, and all come from one thread that
// has SIGPIPE blocked. An error is a whole sentence.
class Conversation {
 public:
  // Any wait ends once the descriptor `interrupt` can be read; -1 for none.
  Conversation(std::string name, Program program, int interrupt)
      : name_(std::move(name)), program_(std::move(program)), interrupt_(interrupt) {}
  // Lets the program exit by itself first.
  ~Conversation();

  Result<> start(const std::string& request);
  Result<std::vector<custom::Answer>> exchange(const custom::Job& job);
  // Logs what the program has to say, until the interrupt.
  void idle();

  const Program& program() const { return program_; }
  int pid() const { return child_.pid(); }

 private:
  struct Progress {
    const custom::Job& job;
    std::size_t written = 0, answered = 0, kept_bytes = 0;
    std::vector<custom::Answer> answers;
  };
  Result<> talk(Progress& progress);
  // False at the end of its output.
  bool read_output();
  Result<> take_lines(Progress& progress);
  Result<> take_answer(std::string_view line, Progress& progress);
  void read_errors();
  Failure give_up(const std::string& what);

  std::string name_;
  Program program_;
  int interrupt_;
  Child child_;
  Arena arena_;
  std::string output_, errors_, last_words_;
  std::size_t searched_ = 0;  // So much of the output has no newline.
};

}  // namespace weir::programs
