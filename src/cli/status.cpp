#include "cli/report.h"
#include "data/encoding.h"
#include "data/json_object.h"
#include "net/url.h"

namespace weir::cli {
namespace {

struct StatusOptions {
  std::string rule;
  bool json = false;
  ApiOptions api;
};

class RuleReport : public Report {
 public:
  void rule(Value rule) {
    fmt::print("{} is {}: {} rows in, {} out\n", text(rule, "name"), text(rule, "state"),
               text(rule, "rows_in"), text(rule, "rows_out"));
    gap_ = "\n";
    for (const Value reason : items(get(rule, "why_quiet"))) fmt::print("  - {}\n", text(reason, ""));
    if (!get(rule, "held_back_by").is_null()) {
      fmt::print("\nWatermark: {}, held back by {}\n",
                 get(rule, "watermark").is_null() ? "none yet" : text(rule, "watermark"),
                 text(rule, "held_back_by"));
    }
    fmt::print("\nOperators, from the source on\n  {:>10} {:>10} {:>8}\n", "rows in", "rows out", "held");
    for (const Value step : items(get(rule, "operators"))) {
      if (text(step, "operator") == "compute") continue;
      fmt::print("  {:>10} {:>10} {:>8}  {}\n", text(step, "rows_in"), text(step, "rows_out"),
                 text(step, "held"), text(step, "operator"));
    }
    table("Programs", get(rule, "programs"),
          {"operator", "state", "pids", "backlog", "restarts", "refused", "skipped", "overflowed"});
    elasticity(get(rule, "elastic"));
    if (text(rule, "unusable_values") != "0")
      fmt::print("\n{} values could not be used, and gave NULL\n", text(rule, "unusable_values"));
    table("Missing fields", get(rule, "missing_fields"), {"field", "rows", "never_seen", "nearest"});
    const std::vector<Value> samples = items(get(rule, "rejected_samples"));
    if (!samples.empty()) {
      fmt::print("\nRejected: {} unparsable, {} late, {} future\n", text(rule, "rejected.unparsable"),
                 text(rule, "rejected.late"), text(rule, "rejected.future"));
    }
    for (const Value sample : samples) {
      fmt::print("  {} on {}: {}\n    {}\n", text(sample, "reason"), text(sample, "source"),
                 text(sample, "detail"), excerpt(text(sample, "payload"), 200));
    }
    if (const Value sink = get(rule, "sink"); !sink.is_null()) {
      table("Files and webhooks", Value::json(arena_.copy(fmt::format("[{}]", sink.as_text()))),
            {"queued", "delivered", "refused", "dropped", "failed_attempts", "last_error"});
    }
  }

 private:
  void elasticity(Value elastic) {
    if (elastic.is_null()) return;
    const auto amount = [&](Value object, std::string_view path, std::string_view unit,
                            const char* absent = "") {
      const Value number = get(object, path);
      return number.is_number() ? fmt::format("{:.7g} {}", number.as_number(), unit) : absent;
    };
    for (const Value step : items(get(elastic, "operators"))) {
      fmt::print("\nReplicas: {}, by {}\n", text(step, "replicas"), text(elastic, "strategy"));
      fmt::print("  Rate     {}, forecast {} ({}), planned for {}\n", amount(step, "rate", "rows/s"),
                 amount(step, "forecast", "rows/s"), text(step, "forecaster"),
                 amount(step, "planned_for", "rows/s"));
      fmt::print("  Latency  target {}, predicted {}, measured {}; missed in {} s so far\n",
                 amount(step, "target_ms", "ms"), amount(step, "predicted_latency_ms", "ms", "unbounded"),
                 amount(step, "measured_latency_ms", "ms", "on no rows"), text(step, "violations"));
      if (!get(step, "cause").is_null())
        fmt::print("  The target cannot be met ({}): {}\n", text(step, "cause"), text(step, "explanation"));
      for (const Value change : items(get(step, "changes"))) {
        fmt::print("  {}  {} -> {}, {} key groups moved: {}\n", text(change, "time"), text(change, "from"),
                   text(change, "to"), text(change, "moved_groups"), text(change, "reason"));
      }
    }
    const bool measured = text(elastic, "power_source") == "rapl";
    fmt::print("\nPower: {}\n",
               amount(elastic, "power", measured ? "W (RAPL)" : "cores at full speed (modelled)"));
    if (!get(elastic, "frequency_ghz").is_null())
      fmt::print("Frequency: at most {}\n", amount(elastic, "frequency_ghz", "GHz"));
  }
};

Result<void> print_status(const ApiClient& client, const StatusOptions& options) {
  RuleReport report;
  if (!options.rule.empty()) {
    const Value rule = WEIR_TRY(report.fetch(client, "rules/" + net::percent_encode(options.rule)));
    options.json ? fmt::print("{}\n", rule.as_text()) : report.rule(rule);
    return {};
  }
  const Value rules = WEIR_TRY(report.fetch(client, "rules")),
              bridges = WEIR_TRY(report.fetch(client, "bridges"));
  const Value clients = WEIR_TRY(report.fetch(client, "clients"));
  const Value channels = WEIR_TRY(report.fetch(client, "channels"));
  if (options.json) {
    fmt::print("{}\n", JsonObject()
                           .add("rules", rules)
                           .add("channels", channels)
                           .add("bridges", bridges)
                           .add("clients", clients)
                           .take());
    return {};
  }
  fmt::print("Weir is running at {}\n\n", client.url());
  report.table(
      "Rules", rules,
      {"name", "state", "rows_in", "rows_out", "rejected.unparsable", "rejected.late", "rejected.future"});
  report.table("Channels", channels,
               {"name", "deadline", "delivered", "p50", "p99", "late", "refused", "dropped", "failure_rate"});
  report.table("Bridges", bridges, {"name", "url", "connected", "queued", "sent", "received", "error"});
  report.table("Clients", clients,
               {"client_id", "username", "address", "connected", "subscriptions", "queued", "dropped"});
  return {};
}

}  // namespace

Command status_command() {
  const auto options = std::make_shared<StatusOptions>();
  std::vector<Option> flags = {{"rule", &options->rule, "A rule or table to look into"},
                               {"--json", &options->json, "Print JSON"}};
  options->api.add_to(flags);
  return {"status", "Show a server's rules, channels and clients, or why a rule is quiet",
          "weir status too_hot", std::move(flags), [options] {
            return with_api(options->api,
                            [&](const ApiClient& client) { return print_status(client, *options); });
          }};
}

}  // namespace weir::cli
