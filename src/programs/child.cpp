#include "programs/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <sstream>
#include <thread>
#include <vector>

namespace weir::programs {
namespace {

constexpr int kCannotRun = 127;

// In the child, which shares the parent's memory until the exec: system calls only.
void become(char* const* argv, const char* folder, const std::array<Descriptor, 3>& streams, pid_t parent) {
  for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (setpgid(0, 0) != 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) return;
  for (int fd = 0; fd < 3; ++fd) {
    if (dup2(streams[fd].get(), fd) < 0) return;
  }
  closefrom(3);
  if (*folder == '\0' || chdir(folder) == 0) execvp(argv[0], argv);
}

// posix_spawn cannot ask for a signal at the parent's death, and fork would stop every thread of a large
// server while its page tables are copied.
[[gnu::noinline]] pid_t spawn(char* const* argv, const char* folder, const std::array<Descriptor, 3>& streams,
                              volatile int& error) {
  const pid_t parent = getpid();
  // NOLINTBEGIN(clang-analyzer-*.vfork,clang-analyzer-unix.Vfork)
  const pid_t pid = vfork();
  if (pid == 0) {
    become(argv, folder, streams, parent);
    error = errno;
    _exit(kCannotRun);
  }
  // NOLINTEND(clang-analyzer-*.vfork,clang-analyzer-unix.Vfork)
  if (pid < 0) error = errno;
  return pid;
}

bool has_exited(pid_t pid, siginfo_t& how) {
  how = {};
  return waitid(P_PID, static_cast<id_t>(pid), &how, WEXITED | WNOHANG | WNOWAIT) != 0 || how.si_pid != 0;
}

}  // namespace

Result<> Child::start(std::span<const std::string> command, const std::string& folder) {
  std::array<Descriptor, 3> theirs;
  const std::array ours{&input, &output, &errors};
  for (std::size_t stream = 0; stream < ours.size(); ++stream) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_on_file("make a pipe for", command.front());
    theirs[stream] = Descriptor(ends[stream == 0 ? 0 : 1]);
    *ours[stream] = Descriptor(ends[stream == 0 ? 1 : 0]);
    fcntl(ours[stream]->get(), F_SETFL, O_NONBLOCK);
  }
  std::vector<std::string> words(command.begin(), command.end());
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();

  // No handler of ours may run in the child.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  volatile int error = 0;
  pid_ = std::max(0, spawn(argv.data(), folder.c_str(), theirs, error));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error == 0) return {};
  end(0);
  errno = error;
  return fail_on_file("run", command.front());
}

std::string Child::end(Micros patience) {
  if (pid_ == 0) return {};
  input = Descriptor();
  siginfo_t how{};
  for (const Instant deadline = monotonic_now() + patience;
       !has_exited(pid_, how) && monotonic_now() < deadline;)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  // It has not been reaped, so the number is still its own.
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) continue;
  pid_ = 0;
  if (how.si_pid == 0) return {};
  if (how.si_code == CLD_EXITED) return fmt::format("exited with status {}", how.si_status);
  const char* name = sigabbrev_np(how.si_status);
  return name ? fmt::format("was killed by SIG{}", name)
              : fmt::format("was killed by signal {}", how.si_status);
}

Result<> find_executable(const std::string& name, const std::string& folder) {
  const auto runs = [&](const std::filesystem::path& path) {
    const std::filesystem::path whole = folder / path;
    std::error_code ignored;
    if (access(whole.c_str(), X_OK) != 0) return false;
    errno = EISDIR;
    return !std::filesystem::is_directory(whole, ignored);
  };
  if (name.find('/') != std::string::npos) return runs(name) ? Result<>{} : fail_on_file("run", name);
  const char* search = std::getenv("PATH");
  std::istringstream places(search ? search : "/bin:/usr/bin");
  for (std::string place; std::getline(places, place, ':');) {
    if (runs(std::filesystem::path(place) / name)) return {};
  }
  return Failure(
      Error{fmt::format("there is no program '{}' on the PATH", name),
            {},
            R"(give each word apart, and a file with its folder: ["python3", "x.py"] or ["./x"])"});
}

}  // namespace weir::programs
