#pragma once

#include "elastic/measurement.h"

namespace weir::elastic {

// Kingman's formula for one replica's queue, scaled by how wrong it has lately been.
class LatencyModel {
 public:
  // What a replica is given: its share of the work, and its frequency as a fraction of the highest.
  struct Replica {
    double share = 1;
    double speed = 1;
  };

  void observe(const Measurement& measurement, Replica hottest);

  // Of a row, at the highest frequency. Zero until a row has been seen.
  double service_time() const { return rows_ > 0 ? busy_ / rows_ : 0; }
  double correction() const;
  bool was_overloaded() const { return was_overloaded_; }

  // At the whole operator's `rate`. Infinite if the replica cannot keep up.
  double latency(double rate, Replica replica) const;
  // The inverse: the highest rate whose latency is within `target`.
  double capacity(double target, Replica replica) const;

 private:
  double variability(double share) const;

  double rows_ = 0;
  double busy_ = 0;
  double gap_variation_ = 1;
  double service_variation_ = 1;
  double measured_wait_ = 0;
  double predicted_wait_ = 0;
  bool was_overloaded_ = false;
};

}  // namespace weir::elastic
