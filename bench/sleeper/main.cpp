// The server with one more aggregate, sleep(microseconds), which counts rows and sleeps for each. Replicas of
// it run side by side on any machine, so elasticity can be measured beyond the cores at hand.
#include <thread>

#include "data/convert.h"
#include "operators/aggregate/aggregator_of.h"
#include "operators/aggregate/registry.h"
#include "server/assembly.h"
#include "server/rules/rule_service.h"

namespace weir {
namespace {

struct Sleep {
  std::int64_t rows = 0;

  void add(const operators::Sample& sample, operators::AggregateContext&) {
    if (sample.x.is(Type::Int)) std::this_thread::sleep_for(std::chrono::microseconds(sample.x.as_int()));
    ++rows;
  }
  void merge(const Sleep& later) { rows += later.rows; }
  Value result(double, operators::AggregateContext&) const { return Value::integer(rows); }
  void save(ByteWriter& out) const { out.fixed(rows); }
  void load(ByteReader& in) { rows = in.fixed<std::int64_t>(); }
};

// Takes what `weir serve` does, with every flag's value as a word of its own.
Result<server::ServerOptions> parse(const std::vector<std::string>& words) {
  server::ServerOptions options;
  std::string threads = "0";
  const std::map<std::string, std::string*> flags = {{"-c", &options.config_file},
                                                     {"--mqtt", &options.mqtt_address},
                                                     {"--http", &options.http_address},
                                                     {"--data", &options.data_folder},
                                                     {"--threads", &threads}};
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (flags.contains(words[i]) && i + 1 < words.size()) {
      *flags.at(words[i]) = words[i + 1];
      ++i;
    } else {
      options.rule_files.push_back(words[i]);
    }
  }
  if (words.empty() || words[0] != "serve" || !parse_number(threads).is(Type::Int))
    return fail(
        "usage: weir_sleeper serve RULES.sql [-c FILE] [--mqtt ADDR] [--http ADDR] [--data DIR] [--threads "
        "N]");
  options.threads = parse_number(threads).as_int();
  return options;
}

Result<> serve(const std::vector<std::string>& words) {
  static constexpr operators::AggregateFunction kSleep{"sleep", 1, operators::make_plain<Sleep>};
  operators::register_aggregate(kSleep);
  const server::ServerOptions options = WEIR_TRY(parse(words));
  server::Setup setup = WEIR_TRY(server::load_setup(options));
  const auto rules = WEIR_TRY(server::load_rule_files(options.rule_files));
  server::prepare_process();
  const auto server = WEIR_TRY(server::start_server(std::move(setup), rules));
  server::run_until_stopped(*server);
  return {};
}

}  // namespace
}  // namespace weir

int main(int argc, char** argv) {
  const weir::Result<> served = weir::serve({argv + 1, argv + argc});
  if (!served) fmt::print(stderr, "weir_sleeper: {}\n", served.error().message);
  return served ? 0 : 1;
}
