#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/api_client.h"
#include "cli/interrupt.h"
#include "cli/row_printer.h"
#include "cli/shell/shell.h"
#include "cli/sql_input.h"
#include "data/json.h"

namespace weir::cli {
namespace {

struct SqlOptions {
  std::string sql, format;
  ApiOptions api;
};

// `rows` counts what is printed.
ExitStatus send(const ApiClient& client, std::string_view sql, format::RowStyle style, bool (*stop)(),
                std::size_t& rows) {
  RowPrinter printer(style);
  Arena arena;
  std::string last_line;
  const auto print = [&](std::string_view line) {
    if (!last_line.empty()) printer.add_object(std::exchange(last_line, {}));
    if (is_error_line(line)) {
      last_line = line;
    } else if (const std::optional<Value> row = parse_json(line, arena); row && is_object(*row)) {
      printer.add_object(line);
      ++rows;
    }
    arena.reset();
    return true;
  };
  const Result<ApiResponse> response =
      client.stream("POST", "/api/v1/sql", sql, {print, [&] { return printer.flush() && !stop(); }});
  // A refusal's last line is its error, and those before it tell what was done.
  std::string_view rest = response ? trim(response->body) : std::string_view();
  for (std::size_t end; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1))
    print(rest.substr(0, end));
  if (const Result<void> printed = printer.flush(); !printed) return report(printed.error(), kFailed);
  if (!response) return report(response.error(), kFailed);
  if (!response->ok()) return report(response->error(), response->status == 400 ? kBadUsage : kFailed);
  return last_line.empty() ? kDone : report(ApiResponse{200, last_line}.error(), kFailed);
}

Result<ExitStatus> run(const SqlOptions& options) {
  const format::RowStyle style = WEIR_TRY(choose_row_style(options.format));
  const ApiClient client = WEIR_TRY(ApiClient::open(options.api));
  std::size_t rows = 0;
  if (options.sql.empty() && isatty(STDIN_FILENO) != 0) {
    return run_shell(client, [&](std::string_view sql, bool (*stop)()) {
      rows = 0;
      if (send(client, sql, style, stop, rows) == kDone && rows == 0 && !stop())
        fmt::print(stderr, "No rows.\n");
    });
  }
  const std::string sql =
      options.sql.empty() ? WEIR_TRY(read_file("/dev/stdin")) : *WEIR_TRY(load_script(options.sql)).text;
  catch_interrupts();
  return send(client, sql, style, interrupted, rows);
}

}  // namespace

Command sql_command() {
  const auto options = std::make_shared<SqlOptions>();
  std::vector<Option> flags = {
      {"sql", &options->sql, "SQL, or a file of it; without it, standard input or a shell"},
      {"--format", &options->format, "table, jsonl or csv (a table on a terminal, else jsonl)"}};
  options->api.add_to(flags);
  return {"sql", "Send SQL to a running server; a SELECT streams its rows",
          "weir sql \"SELECT * FROM topic('plant/#') WHERE temp > 80\"", std::move(flags), [options] {
            const Result<ExitStatus> status = run(*options);
            return status ? *status : report(status.error(), kBadUsage);
          }};
}

}  // namespace weir::cli
