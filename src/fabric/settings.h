#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "net/address.h"
#include "net/tls_context.h"

namespace weir::fabric {

inline constexpr std::size_t kMaxAttributes = 8;
inline constexpr int kMaxBits = 64;
inline constexpr int kMaxTrees = 8;
inline constexpr std::size_t kMinFlowBudget = 24;  // The fixed flows, and one for each tree.

struct AttributeSettings {
  std::string name;  // A field, as a `where` names it.
  double min = 0;
  double max = 0;

  bool operator==(const AttributeSettings&) const = default;
};

// The [fabric] table. The nodes and the controller can share it.
struct Settings {
  std::string key_file;
  std::uint16_t port = 9885;  // UDP, for all that crosses the fabric.

  // A node's.
  std::string interface;  // Empty if this node is not on the fabric.
  std::vector<std::string> topics;
  std::vector<AttributeSettings> attributes;
  std::string sample;
  int bits = 24;
  std::size_t prefixes = 32;  // For one subscription.
  bool advertise = true;
  std::int64_t max_rate = 20'000;  // Events a second.

  // The controller's.
  net::Address listen{"127.0.0.1", 6653};
  net::TlsFiles tls;
  std::size_t flow_budget = 2000;
  int trees = 1;  // A power of two.

  bool operator==(const Settings&) const = default;
};

}  // namespace weir::fabric
