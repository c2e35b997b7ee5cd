#pragma once

#include "operators/relational/compute.h"

namespace weir::operators {

class Junction;

// One way into a Junction. It computes the junction's columns from its own input's, and the rest are NULL.
class Inlet final : public Compute {
 public:
  explicit Inlet(Junction& junction) : junction_(junction) {}

  bool provides(ColumnId id) const;
  bool depends_on_timing() const override { return true; }
  void prune(ColumnList& columns, const ColumnNames& names) override;
  void finish(const Ending& ending, Turn& turn) override;
  Timestamp next_due() const override;
  void resume(Timestamp clock) override;

 private:
  friend class Junction;
  void process(const Batch& batch, Timestamp watermark, Turn& turn) override;

  Junction& junction_;
  ColumnList absent_;
  Timestamp watermark_ = kLongAgo;
  std::optional<Ending> ending_;
};

// Where streams meet, for UNION ALL and joins. Its watermark is the lowest of the inlets that have not ended.
class Junction final : public Operator {
 public:
  std::unique_ptr<Inlet> make_inlet();

  void prune(ColumnList&, const ColumnNames&) override {}
  std::string describe(const ColumnNames&) const override { return "merge"; }

 private:
  friend class Inlet;
  void process(const Batch& batch, Timestamp, Turn& turn) override;
  void on_inlet_ended(Turn& turn);

  std::vector<const Inlet*> inlets_;
};

}  // namespace weir::operators
