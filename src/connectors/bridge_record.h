#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace weir::connectors {

// What a bridge remembers across restarts, under its name.
struct BridgeRecord {
  std::string link;
  std::vector<std::string> subscribed;     // The filters that its session on the far side has.
  std::vector<std::string> retained_sent;  // The filters whose retained messages have crossed.
};

inline const std::string kBridgeSpace = "bridges";

std::string encode(const BridgeRecord& record);
Result<BridgeRecord> decode_bridge_record(std::string_view stored);

}  // namespace weir::connectors
