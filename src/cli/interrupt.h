#pragma once

namespace weir::cli {

// From here on, SIGINT and SIGTERM ask for a clean end. A second one ends the program at once.
void catch_interrupts();
bool interrupted();
// Becomes readable with the signal, for a poll().
int interrupt_fd();

}  // namespace weir::cli
