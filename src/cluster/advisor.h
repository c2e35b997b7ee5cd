#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"

namespace weir::cluster {

struct Traffic {
  std::string node;
  double bytes_per_second = 0;  // Before compression. At CREATE nothing is measured, and all are zero.
};

// A stage, as the node that runs it or is about to create it knows it.
struct Surroundings {
  std::string stage;
  std::string host;  // For a new stage, the node that creates it.
  std::vector<Traffic> inputs, outputs;
  std::uint64_t state_bytes = 0;
  double cores = 0;  // What its own thread has used since the last review.
};

struct Advice {
  std::string host;
  std::string reason;
  // Bytes in flight: the sum over its links of rate times one-way delay. Negative if unknown.
  double predicted_usage = -1;
  double measured_usage = -1;
};

// Decides where stages run. It is called from many threads at once, on the rows' path, so it answers from
// what it knows and does any probing in the background.
class Advisor {
 public:
  virtual ~Advisor() = default;

  // About once a second, by the stage's first instance. Naming another host moves the stage.
  virtual Advice review(const Surroundings& stage, Timestamp now) = 0;
  virtual Advice place(const Surroundings& stage) = 0;
  // Of the hosts that run an equal stage already, the one to share; none to make another.
  virtual std::optional<std::size_t> reuse(const Surroundings& stage,
                                           const std::vector<std::string>& hosts) = 0;
  // About once a second, by a node's first stage whose consumer can merge; `outputs` is what its rows would
  // take. The reason to send summaries instead of rows, or empty.
  virtual std::string decompose(const Surroundings& head) = 0;
};

}  // namespace weir::cluster
