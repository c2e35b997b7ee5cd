#pragma once

#include "cluster/advisor.h"

namespace weir::cluster {

// Leaves each stage where it was created.
class StayingAdvisor : public Advisor {
 public:
  Advice review(const Surroundings& stage, Timestamp) override { return {stage.host, {}}; }
  Advice place(const Surroundings& stage) override { return {stage.host, "where it was created"}; }
  std::optional<std::size_t> reuse(const Surroundings&, const std::vector<std::string>&) override {
    return 0;
  }
  std::string decompose(const Surroundings&) override { return {}; }
};

}  // namespace weir::cluster
