#pragma once

#include <string>

#include "probe/tally.h"

namespace weir::probe {

// An outcome, less the latency that a calibration run had without the system under test.
class Report {
 public:
  Report(Outcome outcome, std::optional<Nanos> calibration);

  std::string table() const;
  std::string json() const;
  std::string svg() const;

 private:
  struct Bin {
    Nanos from = 0;
    Nanos to = 0;
    std::uint64_t count = 0;
  };
  struct Figure {
    std::string_view name;
    double micros = 0;
  };

  void fill_bins();
  std::vector<Figure> figures() const;
  std::uint64_t lost() const { return outcome_.sent - outcome_.received; }
  double per_second() const;

  Outcome outcome_;
  std::optional<Nanos> calibration_;
  std::vector<Bin> bins_;
};

}  // namespace weir::probe
