#include "cli/interrupt.h"

#include <atomic>
#include <csignal>

#include "net/waker.h"

namespace weir::cli {
namespace {

std::atomic<bool> was_interrupted = false;

const net::Waker& waker() {
  static const net::Waker instance;
  return instance;
}

void on_signal(int) {
  was_interrupted = true;
  waker().wake();
}

}  // namespace

void catch_interrupts() {
  waker();  // Made here, since a signal handler may not.
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

bool interrupted() { return was_interrupted; }

int interrupt_fd() { return waker().fd(); }

}  // namespace weir::cli
