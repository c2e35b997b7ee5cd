#include <net/if.h>
#include <unistd.h>

#include <algorithm>

#include "cli/command.h"
#include "cli/interrupt.h"
#include "probe/load.h"
#include "probe/report.h"
#include "probe/stamped_socket.h"

namespace weir::cli {
namespace {

constexpr double kMinRate = 0.01, kMaxRate = 1e8;
constexpr std::int64_t kMaxCopies = 50'000'000, kMaxBurst = 10'000;
constexpr std::uint32_t kCalibrationPackets = 2000;
constexpr double kLeastCalibrationRate = 200;

struct ProbeArguments {
  std::string to;
  std::vector<std::string> listen;
  double rate = 1000;
  std::int64_t burst = 1;
  std::int64_t count = 0;
  std::string duration;
  std::int64_t size = 0;
  std::string wait = "500ms";
  std::string layout;
  std::vector<std::string> values;
  std::string calibrate_to;
  bool no_calibration = false;
  std::string interface;
  std::string format;
  std::string svg;
};

struct Job {
  probe::Load load;
  std::optional<probe::Load> calibration;
  probe::Packets packets;
};

Result<net::Address> read_target(std::string_view text) {
  net::Address address = WEIR_TRY(net::parse_address(text));
  if (address.port == 0) return fail("nothing can be sent to port 0");
  return address;
}

Result<std::uint32_t> read_count(const ProbeArguments& arguments) {
  if (arguments.count != 0 && !arguments.duration.empty())
    return fail("give --count or --duration, not both");
  const std::optional<Micros> duration =
      parse_duration(arguments.duration.empty() ? "5s" : arguments.duration);
  if (!duration) return fail("--duration is a time such as 10s");
  const double count = arguments.count != 0
                           ? static_cast<double>(arguments.count)
                           : std::ceil(arguments.rate * static_cast<double>(*duration) / kSecond);
  const std::int64_t most = kMaxCopies / std::max<std::int64_t>(std::ssize(arguments.listen), 1);
  if (count < 1 || count > static_cast<double>(most)) return fail("a run sends from 1 to {} packets", most);
  return static_cast<std::uint32_t>(count);
}

Result<probe::Load> read_load(const ProbeArguments& arguments) {
  if (!(arguments.rate >= kMinRate && arguments.rate <= kMaxRate))
    return fail("--rate is from {} to {:.0f} packets a second", kMinRate, kMaxRate);
  if (arguments.burst < 1 || arguments.burst > kMaxBurst) return fail("--burst is from 1 to {}", kMaxBurst);
  if (arguments.listen.size() > probe::Tally::kMaxListeners)
    return fail("--listen may be given {} times at most", probe::Tally::kMaxListeners);
  const std::optional<Micros> wait = parse_duration(arguments.wait);
  if (!wait || *wait > kHour) return fail("--wait is a time such as 500ms, up to 1h");
  probe::Load load{
      .per_second = arguments.rate, .burst = static_cast<std::uint32_t>(arguments.burst), .wait = *wait};
  load.to = WEIR_TRY(read_target(arguments.to));
  load.count = WEIR_TRY(read_count(arguments));
  for (const std::string& text : arguments.listen)
    load.listen.push_back(WEIR_TRY(net::parse_listen_address(text)));
  return load;
}

Result<Job> read_job(const ProbeArguments& arguments) {
  if (!arguments.format.empty() && arguments.format != "table" && arguments.format != "json" &&
      arguments.format != "jsonl")
    return fail("--format is table or json");
  if (!arguments.interface.empty() && ::if_nametoindex(arguments.interface.c_str()) == 0)
    return fail("there is no interface '{}'", arguments.interface);
  if (arguments.no_calibration && !arguments.calibrate_to.empty())
    return fail("give --calibrate-to or --no-calibration, not both");
  Job job;
  job.load = WEIR_TRY(read_load(arguments));
  job.packets = WEIR_TRY(
      probe::Packets::make(arguments.layout, arguments.values, static_cast<std::size_t>(arguments.size)));
  if (arguments.no_calibration) return job;
  // At the same rate, since cold caches slow a path; and for a second at most.
  probe::Load& calibration = job.calibration.emplace(job.load);
  calibration.per_second = std::max(arguments.rate, kLeastCalibrationRate);
  calibration.count =
      std::min({job.load.count, kCalibrationPackets, static_cast<std::uint32_t>(calibration.per_second)});
  calibration.to.reset();
  if (arguments.calibrate_to.empty()) {
    calibration.wait = 10 * kMillisecond;
  } else {
    calibration.to = WEIR_TRY(read_target(arguments.calibrate_to));
  }
  return job;
}

std::unique_ptr<probe::CardStamping> try_card(const std::string& interface) {
  if (interface.empty()) return nullptr;
  auto stamping = probe::CardStamping::enable(interface);
  if (stamping) return std::move(*stamping);
  fmt::print(stderr, "weir: {}; using the kernel's\n", stamping.error().message);
  return nullptr;
}

Result<> measure(const Job& job, const ProbeArguments& arguments) {
  const auto stamping = try_card(arguments.interface);
  probe::Outcome bypass;
  if (job.calibration) {
    bypass = WEIR_TRY(probe::run_load(*job.calibration, job.packets, interrupted));
    if (bypass.received == 0) return fail("no packet of the calibration run came back");
  }
  probe::Outcome outcome = WEIR_TRY(probe::run_load(job.load, job.packets, interrupted));
  const bool any_came_back = outcome.received > 0;
  const bool comparable = job.calibration && bypass.by_hardware == outcome.by_hardware;
  const probe::Report result(std::move(outcome),
                             comparable ? std::optional(bypass.quantile(0.5)) : std::nullopt);

  const bool as_table = arguments.format.empty() ? ::isatty(STDOUT_FILENO) != 0 : arguments.format == "table";
  if (!write_all(STDOUT_FILENO, as_table ? result.table() : result.json()))
    return fail_on_file("write", "standard output");
  if (!arguments.svg.empty()) WEIR_TRY(replace_file(arguments.svg, result.svg(), 0644));
  if (any_came_back) return {};
  return Failure(Error{"no packet came back", {}, "--listen names where the system under test sends them"});
}

ExitStatus run(const ProbeArguments& arguments) {
  const Result<Job> job = read_job(arguments);
  if (!job) return report(job.error(), kBadUsage);
  catch_interrupts();
  const Result<> measured = measure(*job, arguments);
  return measured ? kDone : report(measured.error(), kFailed);
}

}  // namespace

Command probe_command() {
  const auto arguments = std::make_shared<ProbeArguments>();
  return {"probe",
          "Measure the loss, reordering and latency of something that passes UDP datagrams on",
          "weir probe 127.0.0.1:9000 --listen 127.0.0.1:9001 --rate 20000 --duration 5s --svg latency.svg",
          {{"target", &arguments->to, "HOST:PORT of the system under test", true},
           {"--listen", &arguments->listen, "Where its output arrives; may be repeated. Default: it replies"},
           {"--rate", &arguments->rate, "Packets a second (1000)"},
           {"--burst", &arguments->burst, "Send so many packets together, at the same mean rate (1)"},
           {"--duration", &arguments->duration, "How long to send (5s)"},
           {"--count", &arguments->count, "How many packets to send, in place of --duration"},
           {"--size", &arguments->size, "Bytes of payload (64)"},
           {"--layout", &arguments->layout, "Binary fields to start each packet with, as in SQL's layout"},
           {"--set", &arguments->values, "A field's value: NAME=7, NAME=0..99, NAME=seq or NAME=now"},
           {"--wait", &arguments->wait, "How long to wait for the last packets (500ms)"},
           {"--calibrate-to", &arguments->calibrate_to,
            "HOST:PORT of a path that bypasses the system under test"},
           {"--no-calibration", &arguments->no_calibration, "Subtract nothing"},
           {"--interface", &arguments->interface, "Ask this card for hardware stamps"},
           {"--format", &arguments->format, "table or json. Default: a table on a terminal"},
           {"--svg", &arguments->svg, "Also draw the histogram in this file"}},
          [arguments] { return run(*arguments); }};
}

}  // namespace weir::cli
