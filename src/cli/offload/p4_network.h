#pragma once

#include "net/address.h"
#include "offload/p4/entries.h"
#include "offload/settings.h"

namespace weir::cli {

struct NetworkOptions {
  std::vector<std::string> hosts;  // IP,PORT[,MAC]
  std::string server_address;
  std::int64_t ports = 0;
};

// Where the switch stands, for rules that read `source`. Says on stderr what it had to assume.
Result<offload::p4::Network> read_network(const NetworkOptions& options, const offload::Settings& settings,
                                          const net::Address& source);

}  // namespace weir::cli
