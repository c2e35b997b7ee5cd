#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace weir::mesh {

// Both in PEM.
struct Identity {
  std::string certificate;
  std::string key;
};

// These last ten years. A node's serves it as a server, under those names and addresses, and as a client.
Result<Identity> make_authority();
Result<Identity> make_node_identity(const Identity& authority, const std::string& node,
                                    const std::vector<std::string>& hosts);

}  // namespace weir::mesh
