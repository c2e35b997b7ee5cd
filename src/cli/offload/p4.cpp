#include <bit>
#include <filesystem>

#include "base/file.h"
#include "cli/offload/p4_network.h"
#include "cli/run/script_runner.h"
#include "cli/sql_input.h"
#include "format/settings.h"
#include "plan/offload_condition.h"
#include "server/config.h"
#include "udp/derive.h"

namespace weir::cli {
namespace {

namespace p4 = offload::p4;

constexpr const char* kProgramFile = "/weir.p4";
constexpr const char* kEntriesFile = "/entries.txt";
constexpr const char* kChangesFile = "/changes.txt";
constexpr std::int64_t kMaxCells = 1 << 22;

struct P4Options {
  std::string sql, config, address, since;
  std::string out = "weir-p4";
  NetworkOptions network;
  std::int64_t cells = p4::Shape::kDefaultCells;
  std::int64_t keys = p4::kDefaultKeys;
};

struct Switch {
  std::string program;
  p4::SwitchState state;
  std::size_t given = 0;  // How many bytes of its commands it has had.
};

Result<Switch> read_switch(const std::string& folder) {
  std::string program = WEIR_TRY(read_file(folder + kProgramFile));
  Result<p4::SwitchState> state = p4::SwitchState::after(WEIR_TRY(read_file(folder + kEntriesFile)));
  if (!state) return fail("{}{}: {}", folder, kEntriesFile, state.error().message);
  const std::size_t given = state->commands().size();
  return Switch{std::move(program), std::move(*state), given};
}

Result<udp::PortPlan> choose_port(std::vector<udp::PortPlan> ports, const std::string& address) {
  if (!address.empty()) {
    const net::Address wanted = WEIR_TRY(net::parse_listen_address(address));
    std::erase_if(ports, [&](const udp::PortPlan& port) { return port.address != wanted; });
  }
  if (ports.empty()) return udp::PortPlan{.limitation = fmt::format("no rule reads udp({})", address)};
  if (ports.size() == 1) return std::move(ports[0]);
  return fail("a switch serves one address, and the rules read {}: choose with --address, such as {}",
              ports.size(), ports[0].address.text());
}

std::vector<offload::Field> fields_of_layouts(const udp::PortPlan& port,
                                              std::span<dataflow::Flow* const> flows) {
  std::vector<offload::Field> fields;
  for (const udp::Lane& lane : port.lanes) {
    const auto& layout = flows[lane.flow]->plan().sources[lane.source_index].settings->layout;
    if (!layout) continue;
    for (const format::BinaryField& field : layout->fields) fields.push_back(plan::raw_field(field));
  }
  return fields;
}

void say_what_runs(const udp::PortPlan& port, const offload::Plan& front,
                   const std::map<std::uint32_t, std::string>& left) {
  constexpr std::string_view kStages[] = {"filter", "splitter", "detector", "detector"};
  for (const udp::Lane& lane : port.lanes) {
    const auto action = front.actions.find(lane.action);
    const auto reason = left.find(lane.action);
    if (action != front.actions.end() && reason == left.end()) {
      fmt::print(stderr, "{}: its {} runs in the switch\n", lane.owner,
                 kStages[static_cast<int>(action->second.stage)]);
    } else if (lane.source->has_stage()) {
      fmt::print(stderr, "{}: the switch only filters, since {}\n", lane.owner,
                 reason == left.end() ? port.limitation : reason->second);
    } else {
      fmt::print(stderr, "{}: its filter runs in the switch\n", lane.owner);
    }
  }
}

Result<Switch> generate(const P4Options& options) {
  if (options.cells < 1 || options.cells > kMaxCells) return fail("--cells is from 1 to {}", kMaxCells);
  if (options.keys < 1 || options.keys > kMaxCells ||
      !std::has_single_bit(static_cast<std::uint64_t>(options.keys)))
    return fail("--keys is a power of two, up to {}", kMaxCells);
  const server::Config config =
      options.config.empty() ? server::Config{} : WEIR_TRY(server::load_config(options.config));
  const dataflow::Script script = WEIR_TRY(load_script(options.sql));
  RunOutputs outputs(format::RowStyle::JsonLines);
  ScriptRunner runner(script, outputs, {}, config.operators);
  WEIR_TRY(runner.plan());
  const std::vector<dataflow::Flow*> flows = runner.flows();
  const udp::PortPlan port = WEIR_TRY(choose_port(udp::derive(flows), options.address));

  Switch target = options.since.empty() ? Switch{} : WEIR_TRY(read_switch(options.since));
  if (!port.front) {
    if (options.since.empty()) return fail("there is nothing for a switch to do: {}", port.limitation);
    fmt::print(stderr, "the switch will pass everything on: {}\n", port.limitation);
    p4::uninstall(target.state);
    return target;
  }
  const p4::Shape shape = WEIR_TRY(
      p4::Shape::of(*port.front, fields_of_layouts(port, flows), static_cast<std::uint32_t>(options.cells)));
  const std::string earlier = std::exchange(target.program, p4::write_program(shape));
  if (!options.since.empty() && earlier != target.program) {
    return Failure(
        Error{"these rules need another program: the layout, --cells or Weir's version has changed",
              {},
              "leave out --since, and start the switch afresh"});
  }
  const p4::Network network = WEIR_TRY(read_network(options.network, config.offload, port.address));
  say_what_runs(port, *port.front,
                WEIR_TRY(p4::install(*port.front, shape, network, static_cast<std::uint32_t>(options.keys),
                                     target.state)));
  return target;
}

Result<void> write_files(const Switch& target, const P4Options& options) {
  std::error_code error;
  std::filesystem::create_directories(options.out, error);
  if (error) return fail("cannot make the folder '{}': {}", options.out, error.message());
  const std::string_view commands = target.state.commands(), changes = commands.substr(target.given);
  WEIR_TRY(replace_file(options.out + kProgramFile, target.program, 0644));
  if (options.since.empty()) {
    std::filesystem::remove(options.out + kChangesFile, error);
  } else {
    WEIR_TRY(replace_file(options.out + kChangesFile, changes, 0644));
  }
  WEIR_TRY(replace_file(options.out + kEntriesFile, commands, 0644));
  fmt::print(stderr, "wrote {0}{1}, and {2} commands in {0}{3}\n", options.out, kProgramFile,
             std::ranges::count(changes, '\n'), options.since.empty() ? kEntriesFile : kChangesFile);
  return {};
}

ExitStatus run(const P4Options& options) {
  const Result<Switch> target = generate(options);
  if (!target) return report(target.error(), kBadUsage);
  const Result<void> written = write_files(*target, options);
  return written ? kDone : report(written.error(), kFailed);
}

}  // namespace

Command offload_p4_command() {
  const auto options = std::make_shared<P4Options>();
  return {"p4",
          "Write the P4 program and table entries that run udp() rules in a switch",
          "weir offload p4 rules.sql -c weir.toml --host 10.0.0.1,1 --out weir-p4",
          {{"sql", &options->sql, "SQL, or a file of it", true},
           {"-c,--config", &options->config, "The server's configuration, for [offload]"},
           {"-o,--out", &options->out, "The folder for weir.p4 and entries.txt (weir-p4)"},
           {"--since", &options->since,
            "The folder that a running switch was loaded from: also write changes.txt"},
           {"--host", &options->network.hosts, "IP,PORT[,MAC]: the switch port of the server or an instance"},
           {"--ports", &options->network.ports, "How many ports the switch has (up to the last host's)"},
           {"--address", &options->address, "Which udp() address, if the rules read several"},
           {"--server-address", &options->network.server_address,
            "What devices send to, if the rules read 0.0.0.0"},
           {"--cells", &options->cells, "Keys that the switch has state for (32768)"},
           {"--keys", &options->keys, "Of those, how many go to each rule with a key (1024)"}},
          [options] { return run(*options); }};
}

}  // namespace weir::cli
