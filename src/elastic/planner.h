#pragma once

#include <vector>

#include "elastic/forecast.h"

namespace weir::elastic {

struct Choice {
  int replicas = 1;
  int level = 0;  // Of frequency.

  bool operator==(const Choice&) const = default;
};

// What a choice costs for a step, and the rates up to which it meets the target.
struct Offer {
  double price = 0;
  double capacity = 0;       // For the keys of the busiest replica.
  double rest_capacity = 0;  // For all the others, which matters beside a hot key.
};

struct Menu {
  int levels = 1;
  std::vector<Offer> offers;  // For one replica at each level, then two, and so on.
  double replica_switch = 0;  // The cost of changing the replicas, by any number.
  double level_switch = 0;    // The cost of changing only the frequency.
  double risk_weight = 1;

  const Offer& offer(Choice choice) const { return offers[(choice.replicas - 1) * levels + choice.level]; }
};

// The choice with the least expected cost over the horizon, among those with at most `allowed` replicas. It
// counts on choosing again in every step, knowing how far the load has strayed by then. A tie keeps
// `current`.
//
// The dynamic programming is exact for a load that strays on a lattice: by one rung up or down, each with
// probability 1/4, in each step. It takes time in proportion to steps times choices.
Choice plan(const Menu& menu, const Forecast& forecast, Choice current, int allowed);

inline constexpr int kRungsEachWay = 6;
inline constexpr double kRungInWanders = 1.7;

// The cost of risking the target at an expected root: none until it comes within the margin of the capacity's
// root, and then growing as a square, so that when nothing suffices the nearest thing is chosen.
double risk(double root, double capacity_root, double margin);

}  // namespace weir::elastic
