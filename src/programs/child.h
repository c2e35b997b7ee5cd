#pragma once

#include <span>
#include <string>

#include "base/file.h"
#include "base/time.h"

namespace weir::programs {

// A process with pipes for its three standard streams, in a process group of its own. It is killed if the
// thread that started it ends, however that comes about.
class Child {
 public:
  Child() = default;
  Child(const Child&) = delete;
  ~Child() { end(0); }

  Result<> start(std::span<const std::string> command, const std::string& folder);
  int pid() const { return pid_; }
  // Closes its input, gives it that long to exit, and kills its group. Says how it ended, if by itself.
  std::string end(Micros patience);

  Descriptor input, output, errors;  // None of them blocks.

 private:
  int pid_ = 0;
};

// Whether start() would find something to run.
Result<> find_executable(const std::string& name, const std::string& folder);

}  // namespace weir::programs
