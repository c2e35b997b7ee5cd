#pragma once

#include <functional>

#include "custom/runner.h"
#include "programs/settings.h"

namespace weir::programs {

// Runs operators' programs, each with a thread to talk to it. Its end waits until all of them have ended.
class ProcessLauncher : public custom::Launcher {
 public:
  static constexpr int kMaxPrograms = 1024;
  // A program whose settings have changed is replaced before its next row.
  virtual void configure(std::span<const OperatorSettings> operators) = 0;
};

// `ready` is called, from any thread, when a runner has an outcome. It may be empty.
std::shared_ptr<ProcessLauncher> make_launcher(std::span<const OperatorSettings> operators,
                                               std::function<void()> ready = {});

// Refuses, by name, a program that is not there, and a plugin that cannot be loaded, is of another ABI or
// lacks what is declared of it. Only plugins are started for this.
Result<> check_operators(std::span<const OperatorSettings> operators);

}  // namespace weir::programs
