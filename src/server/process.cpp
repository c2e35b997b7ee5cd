#include <malloc.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <csignal>
#include <cstddef>
#include <cstdlib>

#include "base/file.h"
#include "base/log.h"
#include "server/server.h"

namespace weir::server {
namespace {

sigset_t handled_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, signal);
  return signals;
}

// As sd_notify(3) describes. `systemctl start` waits for this, and so fails if the server cannot start.
void tell_systemd_ready() {
  const char* variable = std::getenv("NOTIFY_SOCKET");
  if (variable == nullptr) return;
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t size = std::string_view(variable).copy(address.sun_path, sizeof address.sun_path);
  if (address.sun_path[0] == '@') address.sun_path[0] = '\0';
  const Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  constexpr std::string_view kReady = "READY=1";
  if (sendto(socket.get(), kReady.data(), kReady.size(), 0, reinterpret_cast<const sockaddr*>(&address),
             static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + size)) < 0)
    log::warning("{}", fail_on_file("tell systemd at", variable).value().message);
}

}  // namespace

void prepare_process() {
  const sigset_t signals = handled_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // Both come with a failed write, which is handled where it happens.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  // Output buffers last one turn. Left alone, malloc would hand their pages back and fault them in again.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
}

void run_until_stopped(Server& server) {
  tell_systemd_ready();
  const sigset_t signals = handled_signals();
  for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGHUP;) {
    if (const Result<> reloaded = server.reload()) {
      log::info("reloaded the configuration");
    } else {
      const Error& error = reloaded.error();
      log::error("the reload failed, and the old settings stay: {}{}{}", error.message,
                 error.hint.empty() ? "" : "; ", error.hint);
    }
  }
  log::info("stopping");
}

}  // namespace weir::server
