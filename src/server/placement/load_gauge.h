#pragma once

#include <functional>

namespace weir::server {

// Gives the share of its cores that a node has lately used, from 0 to 1.
using LoadGauge = std::function<double()>;

// Of this process, averaged over some seconds.
LoadGauge process_load();
// Of the cores that this process may run on.
double share_of_cores(double cores);

}  // namespace weir::server
