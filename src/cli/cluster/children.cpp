#include "cli/cluster/children.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <sstream>
#include <thread>

#include "base/file.h"
#include "base/time.h"

namespace weir::cli {
namespace {

pid_t spawn(const std::vector<std::string>& command, const std::string& folder, int output) {
  std::vector<char*> arguments;
  for (const std::string& argument : command) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  const pid_t parent = getpid(), pid = fork();
  if (pid != 0) return pid;
  // In a group of its own, so that Ctrl-C leaves the order of stopping to the parent.
  const bool ready = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && setpgid(0, 0) == 0 &&
                     chdir(folder.c_str()) == 0 && dup2(output, STDOUT_FILENO) >= 0 &&
                     dup2(output, STDERR_FILENO) >= 0;
  if (ready) execv(arguments[0], arguments.data());
  _exit(127);
}

}  // namespace

Result<std::string> find_nats_server() {
  const char* path = std::getenv("PATH");
  std::istringstream folders(std::string(path == nullptr ? "" : path) + ":/usr/sbin:/usr/local/sbin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (folder.starts_with('/') && ::access((folder + "/nats-server").c_str(), X_OK) == 0)
      return folder + "/nats-server";
  }
  return Failure(
      Error{"a cluster needs nats-server, which is not installed", {}, "apt-get install nats-server"});
}

bool has_sync_interval(const std::string& nats_server) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  const Descriptor output(ends[0]);
  const pid_t pid = spawn({nats_server, "--version"}, "/", Descriptor(ends[1]).get());
  if (pid < 0 || waitpid(pid, nullptr, 0) < 0) return false;
  std::array<char, 128> text{};
  int major = 0, minor = 0;
  // NOLINTNEXTLINE(cert-err34-c)
  const bool known = read(output.get(), text.data(), text.size() - 1) > 0 &&
                     std::sscanf(text.data(), "nats-server: v%d.%d", &major, &minor) == 2;
  return known && std::pair(major, minor) >= std::pair(2, 10);
}

Result<Child> Child::start(const std::vector<std::string>& command, const std::string& folder,
                           const std::string& log) {
  const Descriptor output(::open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!output) return fail_on_file("write", log);
  const pid_t pid = spawn(command, folder, output.get());
  if (pid < 0) return fail_on_file("start", command[0]);
  Child child;
  child.pid_ = pid;
  return child;
}

Child::~Child() {
  ask_to_stop();
  for (const Instant deadline = monotonic_now() + 20 * kSecond; pid_ != 0 && !reap();) {
    if (monotonic_now() > deadline) kill(pid_, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void Child::ask_to_stop() const {
  if (pid_ == 0) return;
  kill(pid_, SIGINT);
  kill(pid_, SIGCONT);
}

std::optional<std::string> Child::reap() {
  int status = 0;
  if (pid_ == 0 || waitpid(pid_, &status, WNOHANG) == 0) return std::nullopt;
  pid_ = 0;
  return WIFSIGNALED(status) ? fmt::format("was ended by signal {}", WTERMSIG(status))
                             : fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace weir::cli
