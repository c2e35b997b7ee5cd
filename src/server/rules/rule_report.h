#pragma once

#include "base/metrics.h"
#include "dataflow/listing.h"
#include "server/rules/rule_host.h"

// What the API and /metrics say of the rules.
namespace weir::server {

// As of the last ClusterRules::refresh.
dataflow::Elsewhere view_of_cluster(const RuleHost& host);
// A JSON object for each rule.
std::vector<std::string> list_rules(const RuleHost& host, Timestamp now);
// Everything about one rule or table, as JSON.
Result<std::string> describe_rule(const RuleHost& host, std::string_view name, Timestamp now);
void write_rule_metrics(MetricsWriter& out, const RuleHost& host);

}  // namespace weir::server
