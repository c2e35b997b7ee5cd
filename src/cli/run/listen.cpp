#include "cli/run/listen.h"

#include <poll.h>

#include "cli/interrupt.h"

namespace weir::cli {

Listener::Listener(dataflow::Engine& engine)
    : engine_(engine), sources_(engine, {}, [this] { waker_.wake(); }) {}

void Listener::deliver() {
  const bool took =
      sources_.deliver([this](const dataflow::Input& input) { engine_.ingest(input); }).anything;
  engine_.advance(took ? engine_.now() : wall_now());
}

Result<void> Listener::run(const std::function<Result<bool>()>& after_batch) {
  catch_interrupts();
  sources_.follow();
  fmt::print(stderr, "weir: listening for datagrams; Ctrl-C ends the input\n");
  while (!interrupted() && WEIR_TRY(after_batch())) {
    pollfd watched[] = {{waker_.fd(), POLLIN, 0}, {interrupt_fd(), POLLIN, 0}};
    const Micros wait = std::clamp(engine_.next_wake(), wall_now(), wall_now() + kSecond) - wall_now();
    poll(watched, 2, net::poll_timeout_ms(monotonic_now() + wait));
    waker_.clear();
    deliver();
  }
  sources_.finish(true);
  deliver();
  return {};
}

}  // namespace weir::cli
