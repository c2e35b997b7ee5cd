#include <memory>

#include "cli/report.h"

namespace weir::cli {
namespace {

struct StatusOptions {
  bool json = false;
  ApiOptions api;
};

void print_source(Report& report, Value source) {
  const auto text = [&](std::string_view path) { return report.text(source, path); };
  fmt::print("\nudp('{}') runs in {}{}\n", text("address"),
             text("backend") == "ebpf" ? "the kernel (eBPF)" : "user space",
             report.get(source, "reason").is_null() ? "" : ": " + text("reason"));
  for (const Value reader : report.items(report.get(source, "readers"))) {
    const std::string lost = report.text(reader, "lost_windows");
    fmt::print("  {}: {}{}\n", report.text(reader, "name"), report.text(reader, "stage"),
               lost == "0" ? "" : fmt::format(", {} windows lost", lost));
  }
  for (const std::string_view counter :
       {"received", "in_kernel", "dropped", "passed", "split", "copies", "absorbed", "detected", "short",
        "oversized", "left_to_socket", "untimely", "table_full", "lost"}) {
    if (counter == "received" || text(counter) != "0") fmt::print("  {:>14} {}\n", text(counter), counter);
  }
}

Result<> show_status(const ApiClient& client, bool json) {
  Report report;
  const Value status = WEIR_TRY(report.fetch(client, "offload"));
  if (json) {
    fmt::print("{}\n", status.as_text());
    return {};
  }
  const auto text = [&](std::string_view path) { return report.text(status, path); };
  std::string interfaces;
  for (const Value name : report.items(report.get(status, "interfaces")))
    interfaces += (interfaces.empty() ? "" : ", ") + report.text(name, "");
  fmt::print("Attached to {}\n", interfaces.empty() ? "no interface" : interfaces);
  if (!report.get(status, "error").is_null()) fmt::print("The last attach failed: {}\n", text("error"));
  for (const Value source : report.items(report.get(status, "sources"))) print_source(report, source);
  fmt::print(
      "\nTables: {} streams and {} keys in all, with room for {} in each table; {} bytes in the kernel\n",
      text("tables.streams"), text("tables.keys"), text("tables.limit"), text("tables.kernel_bytes"));
  if (text("unsent") != "0") fmt::print("{} messages to instances could not be sent\n", text("unsent"));
  report.table("\nInstances", report.get(status, "instances"),
               {"host", "answers", "from_kernel", "events", "refused", "rows"});
  return {};
}

}  // namespace

Command offload_status_command() {
  const auto options = std::make_shared<StatusOptions>();
  std::vector<Option> flags = {{"--json", &options->json, "Print it as JSON"}};
  options->api.add_to(flags);
  return {"status", "Show where each udp() runs, its counters and the use of tables", "weir offload status",
          std::move(flags), [options] {
            return with_api(options->api,
                            [&](const ApiClient& client) { return show_status(client, options->json); });
          }};
}

}  // namespace weir::cli
