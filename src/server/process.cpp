#include <malloc.h>
#include <sys/resource.h>

#include <csignal>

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
