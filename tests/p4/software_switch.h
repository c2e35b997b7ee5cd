#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/file.h"

namespace weir::offload::p4 {

// BMv2 with a veth on each port. Its control port listens on every address, so starting it moves this
// process into a network namespace of its own.
class SoftwareSwitch {
 public:
  static constexpr unsigned kPorts = 4;
  using Frames = std::vector<std::string>;

  // Why it cannot run here; empty if it can.
  static std::string obstacle();

  explicit SoftwareSwitch(std::string folder) : folder_(std::move(folder)) {}
  ~SoftwareSwitch();

  Result<void> start(const std::string& program);
  Result<void> give(const std::string& commands);
  // Sends the frames into port 0, and gives what left by each port.
  Result<std::vector<Frames>> exchange(const Frames& frames);

 private:
  Result<std::string> shell(const std::string& command);
  Result<void> collect(std::vector<Frames>& left);

  std::string folder_;
  pid_t process_ = 0;
  std::vector<Descriptor> wires_;
};

}  // namespace weir::offload::p4
