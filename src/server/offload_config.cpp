#include "server/offload_config.h"

#include <algorithm>

#include "net/address.h"
#include "offload/plan.h"
#include "server/config_table.h"

namespace weir::server {

void read_offload(ConfigTable& table, offload::Settings& settings) {
  table.texts("interfaces", settings.interfaces);
  table.integer("max_streams", settings.max_streams, 1, 16'777'216);
  table.text("switch", settings.switch_host);
  if (table.has("switch") && !net::is_ip_address(settings.switch_host))
    table.refuse("switch", fmt::format("'{}' is not an IP address", settings.switch_host));

  std::vector<std::string>& instances = settings.instances;
  table.texts("instances", instances);
  if (instances.size() > offload::kMaxInstances)
    return table.refuse("instances", fmt::format("there may be {} instances", offload::kMaxInstances));
  for (std::string& instance : instances) {
    const Result<net::Address> address = net::parse_listen_address(instance);
    if (!address || address->port == 0)
      return table.refuse("instances",
                          fmt::format("'{}' is not an IP address and port, such as 10.0.0.2:7000", instance));
    instance = address->text();
  }
  for (const std::string& instance : instances) {
    if (std::ranges::count(instances, instance) > 1)
      return table.refuse("instances", instance + " is listed twice");
    if (instance.starts_with('[') != instances.front().starts_with('['))
      return table.refuse("instances", "the instances are all IPv4 or all IPv6");
  }
}

}  // namespace weir::server
