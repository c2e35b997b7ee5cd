#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "store/key_value.h"

namespace weir::store {

using QueueId = std::uint64_t;

// All that one group commit writes.
struct Transaction {
  // A record for the log, stored once however many queues it joins. Sequence numbers must grow.
  struct Append {
    std::uint64_t sequence = 0;
    std::size_t offset = 0;  // In `records`.
    std::size_t size = 0;
    std::size_t recipient_count = 0;  // Its share of `recipients`, which are in the same order.
  };
  struct Recipient {
    QueueId queue = 0;
    std::string note;  // Comes back with the record.
  };
  // The queue no longer needs records up to this number. Some may be read again all the same.
  struct Release {
    QueueId queue = 0;
    std::uint64_t through = 0;
  };

  bool empty() const { return appends.empty() && releases.empty() && changes.empty(); }

  std::string records;
  std::vector<Append> appends;
  std::vector<Recipient> recipients;
  std::vector<Release> releases;
  std::vector<Change> changes;
};

struct QueueSummary {
  QueueId queue = 0;
  std::uint64_t last = 0;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
};

// A stretch of one queue, in order.
struct QueuePage {
  struct Item {
    std::uint64_t sequence = 0;
    std::string note;
    std::string record;
  };
  std::vector<Item> items;
  std::uint64_t through = 0;     // The next page starts after this; 0 if there was nothing to read.
  std::uint64_t unreadable = 0;  // Records that were passed over as damaged.
};

}  // namespace weir::store
