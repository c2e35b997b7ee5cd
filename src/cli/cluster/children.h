#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace weir::cli {

// Debian puts it in /usr/sbin, which is not on every PATH.
Result<std::string> find_nats_server();
// Whether that program is version 2.10 or later.
bool has_sync_interval(const std::string& nats_server);

// A process that ends with this one, however this one ends. Its output is appended to `log`.
class Child {
 public:
  static Result<Child> start(const std::vector<std::string>& command, const std::string& folder,
                             const std::string& log);
  Child() = default;
  Child(Child&& other) noexcept : pid_(std::exchange(other.pid_, 0)) {}
  Child& operator=(Child&& other) noexcept {
    std::swap(pid_, other.pid_);
    return *this;
  }
  // Asks it to stop, and kills it if it does not.
  ~Child();

  pid_t pid() const { return pid_; }
  void ask_to_stop() const;
  // Says how it ended, once.
  std::optional<std::string> reap();

 private:
  pid_t pid_ = 0;
};

}  // namespace weir::cli
