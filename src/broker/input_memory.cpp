#include "broker/input_memory.h"

#include "broker/sessions.h"

namespace weir::broker {

// Less than a connection costs anyway, and left out so that ordinary traffic pays nothing for the limit.
constexpr std::size_t kUncountedBytes = 1024;

void release_input(State& state, Client& client) {
  if (client.held_input == 0) return;
  state.input_holders.erase({client.held_input, client.id});
  state.counts.input_bytes -= std::exchange(client.held_input, 0);
}

void hold_input(State& state, Client& client, std::size_t bytes) {
  release_input(state, client);
  if (bytes <= kUncountedBytes || client.stage == Client::Stage::kClosed) return;
  client.held_input = static_cast<std::uint32_t>(bytes);
  state.input_holders.emplace(client.held_input, client.id);
  state.counts.input_bytes += client.held_input;
  // One packet of the largest size must always be able to come in.
  while (state.counts.input_bytes > state.settings.input_bytes && state.input_holders.size() > 1) {
    ++state.counts.input_evictions;
    close(state, *state.clients.at(state.input_holders.rbegin()->second), mqtt::Reason::kQuotaExceeded,
          "partly received packets are at their limit, and it has the largest");
  }
}

}  // namespace weir::broker
