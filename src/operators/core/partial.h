#pragma once

#include "operators/core/operator.h"

namespace weir::operators {

// Stands in for a keyed operator near a source, and sums up rows so that fewer bytes travel. The operator
// gives the same result from the summaries as from the rows, and may be given some of each.
class Partial {
 public:
  struct Summary {
    std::uint16_t key_group = 0;
    Timestamp time = 0;  // It is late if the watermark has passed this.
    std::string bytes;
  };
  virtual ~Partial() = default;

  // Rows as the operator would have been given them.
  virtual void add(const Batch& batch, Turn& turn) = 0;
  // Appends all that it holds, and starts afresh.
  virtual void take(std::vector<Summary>& into) = 0;
};

// Implemented by an operator that may be able to work from summaries.
class Mergeable {
 public:
  virtual ~Mergeable() = default;
  // After prune(). Null if this one cannot.
  virtual std::unique_ptr<Partial> make_partial() const = 0;
  // False if the bytes are damaged. What comes of it is emitted by a later push().
  virtual bool merge(std::string_view summary, Turn& turn) = 0;
};

}  // namespace weir::operators
