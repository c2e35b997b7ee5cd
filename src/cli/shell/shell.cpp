#include "cli/shell/shell.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>

#include "base/text.h"
#include "base/time.h"
#include "cli/shell/line_editor.h"
#include "data/json.h"

namespace weir::cli {
namespace {

constexpr std::string_view kHelp = R"(A statement ends with ; and may take several lines.

  SELECT * FROM topic('#');    Watch messages until Ctrl-C
  SHOW RULES;                  Also STREAMS, TABLES and FUNCTIONS

  Tab       Complete a keyword, a function, or the name of a rule, stream or table
  Up        Earlier statements; Ctrl-R searches them
  Ctrl-C    Stop the query, or abandon what has been typed
  Ctrl-D    Leave, as quit does
)";

constexpr Micros kPatienceForNames = 2 * kSecond;

std::atomic<bool> stop_asked = false;

// Unlike catch_interrupts(), for any number of times.
void catch_every_interrupt() {
  struct sigaction action{};
  action.sa_handler = [](int) { stop_asked = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
}

std::string history_file() {
  if (const char* chosen = std::getenv("WEIR_HISTORY")) return chosen;
  const char* home = std::getenv("HOME");
  return home == nullptr ? "" : fmt::format("{}/.weir_history", home);
}

// None if the server does not answer.
std::vector<std::string> fetch_names(const ApiClient& client, std::string_view kind) {
  std::vector<std::string> names;
  const auto add = [&](std::string_view line) {
    Arena arena;
    const Value name = json_step(parse_json(line, arena).value_or(Value()), {"name"}, arena);
    if (name.is(Type::Text)) names.emplace_back(name.as_text());
    return true;
  };
  const auto in_time = [until = monotonic_now() + kPatienceForNames] { return monotonic_now() < until; };
  return client.stream("POST", "/api/v1/sql", fmt::format("SHOW {}", kind), {add, in_time})
             ? names
             : std::vector<std::string>();
}

// As other shells spell it too: quit, .quit, \q.
bool is_command(std::string_view line, std::initializer_list<std::string_view> names) {
  line = trim(line);
  if (line.starts_with('.') || line.starts_with('\\')) line.remove_prefix(1);
  if (line.ends_with(';')) line.remove_suffix(1);
  return std::ranges::any_of(names, [&](std::string_view name) { return equals_ignoring_case(line, name); });
}

}  // namespace

ExitStatus run_shell(const ApiClient& client, const StatementRunner& run) {
  if (const Result<ApiResponse> reply = client.request("GET", "/api/v1/channels"); !reply || !reply->ok())
    return report(reply ? reply->error() : reply.error(), kFailed);
  catch_every_interrupt();
  fmt::print(stderr, "Connected to {}. End each statement with ; and leave with Ctrl-D. Try help.\n",
             client.url());
  std::string statement;
  LineEditor editor(history_file(), [&](std::string_view line) {
    return complete(statement + std::string(line),
                    [&](std::string_view kind) { return fetch_names(client, kind); });
  });
  for (;;) {
    const auto [kind, line] = editor.read(statement.empty() ? "weir> " : "  ... ");
    if (kind == LineEditor::Line::Kind::kEnd) break;
    if (kind == LineEditor::Line::Kind::kCancelled) {
      statement.clear();
      continue;
    }
    if (statement.empty() && is_command(line, {"quit", "exit", "q"})) break;
    if (statement.empty() && is_command(line, {"help", "h", "?"})) {
      fmt::print(stderr, "{}", kHelp);
      continue;
    }
    if (statement.empty() && (line.starts_with('.') || line.starts_with('\\'))) {
      fmt::print(stderr, "There is no such command. Try help.\n");
      continue;
    }
    const Progress progress = progress_of(statement += line);
    if (progress == Progress::kFinished) {
      editor.remember(std::string(trim(statement)));
      stop_asked = false;
      run(statement, [] { return stop_asked.load(); });
      if (stop_asked) fmt::print(stderr, "\nStopped.\n");
    }
    if (progress != Progress::kUnfinished) statement.clear();
  }
  if (!statement.empty()) fmt::print(stderr, "The last statement had no ; and was not run.\n");
  return kDone;
}

}  // namespace weir::cli
