#pragma once

#include <optional>

#include "operators/aggregate/aggregate_set.h"
#include "operators/core/partial.h"
#include "operators/window/windows.h"

namespace weir::operators {

// The aggregates of some rows that share a key and a pane of a time window.
struct PaneSummary {
  std::string_view key;
  Timestamp time = 0;  // Within the pane.
  std::uint64_t rows = 0;
  std::uint64_t unusable = 0;
  Block block;
};

class WindowPartial : public Partial {
 public:
  // No window needs what it holds until the watermark has passed this.
  virtual Timestamp earliest() const = 0;
};

// Null if an aggregate needs its rows in time order, which rows from several places are not.
std::unique_ptr<Partial> make_pane_partial(const Keying& keying, const std::vector<AggregateCall>& calls,
                                           const TimeWindow& window);
// Nothing if the bytes are damaged. The key points into them.
std::optional<PaneSummary> read_pane_summary(std::string_view bytes, std::size_t key_width,
                                             const AggregateSet& aggregates);

}  // namespace weir::operators
