#pragma once

#include <span>
#include <string>

#include "base/metrics.h"
#include "broker/statistics.h"

namespace weir::server {

std::string channels_json(std::span<const broker::ChannelStatistics> channels);
void write_channel_metrics(MetricsWriter& out, std::span<const broker::ChannelStatistics> channels);

}  // namespace weir::server
