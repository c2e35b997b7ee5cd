// A load generator for any MQTT broker on loopback. It prints one line of JSON; if it timed out, "lost"
// includes what was in flight. Exit status: 0 all sent and delivered, 1 not all, 2 usage or protocol error.
#include <stdexcept>

#include "load.h"

namespace weir::load {
namespace {

// -1 if there is no such process.
std::int64_t status_kb(std::int64_t pid, std::string_view key) {
  const std::string status = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  const std::size_t at = status.find(key);
  return at == std::string::npos ? -1 : std::stoll(status.substr(at + key.size()));
}

struct Usage {
  Nanos elapsed = 0;
  Nanos own_cpu = 0;
  Nanos broker_cpu = 0;
  std::int64_t rss_before_kb = 0;
};

// Returns whether everything was sent and delivered.
bool report(const Flags& flags, Totals& totals, const Usage& usage) {
  Tally& bulk = totals.bulk;
  Tally& urgent = totals.urgent;
  const double seconds = static_cast<double>(std::max<Nanos>(usage.elapsed, 1)) / kNanosPerSecond;
  const auto delivered = static_cast<double>(bulk.delivered + urgent.delivered);
  const auto us_per_message = [&](Nanos cpu) { return delivered > 0 ? cpu / 1e3 / delivered : 0; };
  const std::int64_t lost = bulk.owed - bulk.delivered;
  const std::int64_t unsent = flags.pubs * flags.count - bulk.sent;
  fmt::print(
      R"({{"sent":{},"unsent":{},"acked":{},"refused":{},"delivered":{},"lost":{},"duplicates":{},"disconnects":{})",
      bulk.sent, unsent, totals.acked, totals.refused, bulk.delivered, lost, totals.duplicates,
      totals.disconnects);
  fmt::print(
      R"(,"seconds":{:.3f},"msgs_per_s":{:.0f},"p50_us":{:.0f},"p99_us":{:.0f},"own_cpu_us_per_msg":{:.3f})",
      seconds, delivered / seconds, bulk.percentile_us(0.5), bulk.percentile_us(0.99),
      us_per_message(usage.own_cpu));
  if (flags.urgent_hz > 0) {
    fmt::print(R"(,"urgent_sent":{},"urgent_lost":{},"urgent_p50_us":{:.0f},"urgent_p99_us":{:.0f})",
               urgent.sent, urgent.owed - urgent.delivered, urgent.percentile_us(0.5),
               urgent.percentile_us(0.99));
  }
  if (flags.pid > 0) {
    fmt::print(R"(,"broker_cpu_us_per_msg":{:.3f},"rss_before_kb":{},"rss_kb":{},"peak_rss_kb":{})",
               us_per_message(usage.broker_cpu), usage.rss_before_kb, status_kb(flags.pid, "VmRSS:"),
               status_kb(flags.pid, "VmHWM:"));
  }
  fmt::print(",\"timed_out\":{}}}\n", seconds > flags.timeout - 0.1);
  return lost == 0 && unsent == 0 && totals.disconnects == 0 && urgent.owed == urgent.delivered;
}

bool measure(const Flags& flags) {
  clockid_t broker_clock{};
  if (clock_getcpuclockid(static_cast<pid_t>(flags.pid), &broker_clock) != 0)
    throw std::runtime_error("no such --pid");
  const std::int64_t rss_before_kb = status_kb(flags.pid, "VmRSS:");
  Totals totals;
  totals.bulk.owed = flags.expect;
  Load load(flags, totals);
  const Nanos start = read_clock();
  const Nanos own_cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID);
  const Nanos broker_cpu = read_clock(broker_clock);
  load.run(start);
  return report(flags, totals,
                {totals.last_progress - start, read_clock(CLOCK_PROCESS_CPUTIME_ID) - own_cpu,
                 read_clock(broker_clock) - broker_cpu, rss_before_kb});
}

}  // namespace
}  // namespace weir::load

int main(int argc, char** argv) {
  try {
    const auto flags = weir::load::parse_flags(argc, argv);
    return !flags || weir::load::measure(*flags) ? 0 : 1;
  } catch (const std::runtime_error& error) {
    fmt::print(stderr, "mqtt_load: {}\n", error.what());
    return 2;
  }
}
