#pragma once

#include <array>
#include <memory>
#include <string>
#include <unordered_map>

#include "base/fifo.h"
#include "broker/content_index.h"
#include "schedule/scheduler.h"

namespace weir::broker {

class DecoderPool;
struct MatchJob;

// The messages that are waiting for their content filters. The logic is in matching.h.
struct MatchJobs {
  MatchJobs();
  ~MatchJobs();

  schedule::Scheduler scheduler;
  std::unique_ptr<DecoderPool> decoders;
  // A message leaves only from the front of its topic's line, whichever finishes first.
  std::unordered_map<std::string, Fifo<std::unique_ptr<MatchJob>>> lines;
  std::unordered_map<std::uint64_t, MatchJob*> unfinished;
  std::array<std::size_t, 256> bytes{};  // By channel.
  std::uint64_t last_id = 0;
  // While any job has had to start over, no filter is added, so that none has to twice.
  std::size_t restarted = 0;
  bool abandoned = false;  // The server is stopping, and no job routes its message.

  // Kept only so that the hot path does not allocate.
  ContentSets sets;
  std::vector<FilterId> ids;
};

}  // namespace weir::broker
