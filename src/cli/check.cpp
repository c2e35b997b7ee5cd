#include "cli/run/script_runner.h"
#include "cli/sql_input.h"
#include "server/config.h"

namespace weir::cli {
namespace {

struct CheckOptions {
  std::string sql, config;
};

Result<void> print_plans(const dataflow::Script& script, const server::Config& config) {
  RunOutputs outputs(format::RowStyle::JsonLines);
  ScriptRunner runner(script, outputs, {}, config.operators);
  WEIR_TRY(runner.plan());
  std::string text;
  for (dataflow::Flow* flow : runner.flows()) {
    using Kind = dataflow::Flow::Kind;
    if (const Result<void> readable = check_files(*flow); !readable)
      return Failure(script.locate(readable.error()));
    text += flow->kind() == Kind::Query
                ? "query\n"
                : (flow->kind() == Kind::Rule ? "rule " : "table ") + flow->name() + '\n';
    for (const std::string& line : flow->plan().explain()) text += "  " + line + '\n';
  }
  fmt::print("{}", text);
  return {};
}

Result<void> check(const CheckOptions& options) {
  if (options.sql.empty() && options.config.empty())
    return fail("give SQL, a file of it, or -c with a configuration");
  server::Config config;
  if (!options.config.empty()) {
    config = WEIR_TRY(server::check_config(options.config));
    fmt::print(stderr, "{} is valid\n", options.config);
  }
  return options.sql.empty() ? Result<void>{} : print_plans(WEIR_TRY(load_script(options.sql)), config);
}

}  // namespace

Command check_command() {
  const auto options = std::make_shared<CheckOptions>();
  return {"check",
          "Check SQL and print its plans, or check a configuration",
          "weir check rules.sql -c weir.toml",
          {{"sql", &options->sql, "SQL, or a file of it"},
           {"-c,--config", &options->config, "A configuration file"}},
          [options] {
            const Result<void> checked = check(*options);
            return checked ? kDone : report(checked.error(), kBadUsage);
          }};
}

}  // namespace weir::cli
