#include <filesystem>
#include <thread>

#include "base/size.h"
#include "cli/run/listen.h"
#include "cli/run/progress_bar.h"
#include "cli/run/replay.h"
#include "cli/run/script_runner.h"
#include "cli/run/summary.h"
#include "cli/sql_input.h"
#include "dataflow/program_status.h"
#include "programs/launcher.h"
#include "server/config.h"

namespace weir::cli {
namespace {

using dataflow::Flow;
using Source = plan::Source;

struct RunOptions {
  std::string sql, config, replay, until, format, max_buffer;
  bool strict = false;
  std::int64_t threads = std::max(1U, std::thread::hardware_concurrency());
  std::int64_t max_keys = static_cast<std::int64_t>(operators::Limits{}.keys);
};

class Run {
 public:
  Run(const RunOptions& options, const dataflow::Script& script, format::RowStyle style,
      operators::Limits limits, Timestamp until, const server::Config& config)
      : options_(options),
        script_(script),
        outputs_(style),
        runner_(script, outputs_, limits, config.operators),
        style_(style),
        until_(until) {}

  ExitStatus execute() {
    if (const Result<void> ready = prepare(); !ready) return report(ready.error(), kBadUsage);
    const Result<void> done = read_everything();
    progress_.erase();
    const Result<void> written = outputs_.flush();
    std::uint64_t rejected = replay_ ? replay_->print_summary() : 0;
    for (const Flow* flow : flows_) rejected += print_summary(*flow);
    if (!done) return report_sql(script_.locate(done.error()));
    if (!written) return report(written.error(), kFailed);
    return options_.strict && rejected > 0 ? kFailed : kDone;
  }

 private:
  Result<void> prepare() {
    if (!options_.replay.empty()) replay_ = WEIR_TRY(Replay::open(options_.replay));
    runner_.engine().advance((replay_ ? replay_->start() : std::nullopt).value_or(started_));
    WEIR_TRY(runner_.plan());
    flows_ = runner_.flows();
    for (Flow* flow : flows_) {
      if (const Result<void> usable = check_input(*flow); !usable)
        return Failure(script_.locate(usable.error()));
    }
    return {};
  }

  Result<void> check_input(Flow& flow) {
    for (const Source& source : flow.plan().sources) {
      if (source.udp && replay_)
        return fail_at(source.span, "udp() is read in real time, and so not with --replay");
      if (source.kind == Source::Kind::Topic && !source.udp && !replay_ &&
          runner_.engine().graph().writers_to(flow).empty()) {
        return fail_at(source.span, "with no server, a topic's messages come from a capture",
                       "add --replay CAPTURE, or use `weir sql` on a running server");
      }
      if (source.kind == Source::Kind::File && source.target == "-" &&
          std::exchange(reads_standard_input_, true)) {
        return fail_at(source.span, "standard input can be read only once");
      }
      if (source.kind == Source::Kind::File) WEIR_TRY(check_not_overwritten(source.target));
    }
    WEIR_TRY(listener_.check(flow.plan()));
    return flow.kind() == Flow::Kind::Table ? Result<void>{} : dataflow::check_files(flow);
  }

  Result<void> check_not_overwritten(const std::string& input) const {
    for (const Flow* flow : flows_) {
      for (const plan::Sink& sink : flow->plan().sinks) {
        std::error_code missing;
        if (sink.kind == plan::Sink::Kind::File && std::filesystem::equivalent(sink.target, input, missing))
          return fail_at(sink.span, "this would overwrite a file that is being read", "write to another");
      }
    }
    return {};
  }

  Result<void> read_everything() {
    RowPrinter answers(style_);
    for (const std::string& answer : runner_.answers()) answers.add_object(answer);
    WEIR_TRY(answers.flush());
    // A SELECT from a table shows it as the capture leaves it.
    const auto comes_last = [](const Flow& flow) {
      return flow.reads(Source::Kind::Table) && !flow.reads(Source::Kind::Topic);
    };
    for (Flow* flow : flows_) {
      if (!comes_last(*flow)) WEIR_TRY(read_files(*flow));
    }
    if (replay_)
      WEIR_TRY(replay_->run(runner_.engine(), [this](std::uint64_t done, std::uint64_t total, bool waits) {
        return after_input(done, total, waits);
      }));
    if (!runner_.engine().udp_flows().empty())
      WEIR_TRY(listener_.run([this] { return after_input(0, 0, true); }));
    runner_.engine().finish(until_);
    for (Flow* flow : flows_) {
      if (comes_last(*flow)) WEIR_TRY(read_files(*flow));
      WEIR_TRY(dataflow::check_programs(*flow));
      if (flow->kind() == Flow::Kind::Query) WEIR_TRY(outputs_.finish(*flow));
    }
    return {};
  }

  Result<void> read_files(Flow& flow) {
    if (flow.kind() == Flow::Kind::Table || flow.paused) return {};
    dataflow::Engine& engine = runner_.engine();
    const auto after_chunk = [&](std::uint64_t done, std::uint64_t total) {
      engine.advance(engine.now());
      return after_input(done, total, total == 0);
    };
    operators::Turn turn;
    WEIR_TRY(read_finite_sources(
        flow, {static_cast<std::size_t>(options_.threads), started_, until_, after_chunk, nullptr}, turn));
    engine.advance(engine.now());
    // Rows that waited for the end of a file can meet a limit only then.
    const std::vector<Source>& sources = flow.plan().sources;
    if (const std::string loss = flow.loss();
        !loss.empty() && std::all_of(sources.begin(), sources.end(), std::mem_fn(&Source::finished)))
      return fail("{}", loss);
    return {};
  }

  Result<bool> after_input(std::uint64_t done, std::uint64_t total, bool waits) {
    if (waits) WEIR_TRY(outputs_.flush());
    for (const Flow* flow : flows_) WEIR_TRY(dataflow::check_programs(*flow));
    if (progress_.due() && !outputs_.prints_to_terminal()) progress_.update(done, total);
    if (outputs_.prints_to_terminal()) progress_.erase();
    return outputs_.outcome().map(
        [this] { return !std::all_of(flows_.begin(), flows_.end(), std::mem_fn(&Flow::reached_limit)); });
  }

  const RunOptions& options_;
  const dataflow::Script& script_;
  RunOutputs outputs_;
  ScriptRunner runner_;
  Listener listener_{runner_.engine()};
  format::RowStyle style_;
  Timestamp until_;
  Timestamp started_ = wall_now();
  std::optional<Replay> replay_;
  std::vector<Flow*> flows_;
  ProgressBar progress_;
  bool reads_standard_input_ = false;
};

Result<ExitStatus> run(const RunOptions& options) {
  const format::RowStyle style = WEIR_TRY(choose_row_style(options.format));
  if (options.threads < 1 || options.max_keys < 1) return fail("--threads and --max-keys are at least 1");
  operators::Limits limits{.keys = static_cast<std::uint64_t>(options.max_keys)};
  if (!options.max_buffer.empty()) limits.buffer_bytes = parse_size(options.max_buffer).value_or(0);
  if (limits.buffer_bytes == 0) return fail("--max-buffer needs a size such as 4GiB");
  const std::optional<Timestamp> until =
      options.until.empty() ? kLongAgo : read_time(Value::text(options.until));
  if (!until) return fail("--until needs a time such as 2025-03-11T08:00:00Z, not '{}'", options.until);
  const dataflow::Script script = WEIR_TRY(load_script(options.sql));
  const server::Config config =
      options.config.empty() ? server::Config() : WEIR_TRY(server::load_config(options.config));
  WEIR_TRY(programs::check_operators(config.operators));
  return Run(options, script, style, limits, *until, config).execute();
}

}  // namespace

Command run_command() {
  const auto options = std::make_shared<RunOptions>();
  return {"run",
          "Run SQL over files, standard input or a capture, with no server",
          "weir run \"SELECT device, avg(temp) AS mean FROM 'readings.csv' GROUP BY device\"",
          {{"sql", &options->sql, "SQL, or a file of it", true},
           {"-c,--config", &options->config, "A configuration file, for its operators"},
           {"--replay", &options->replay, "The capture that topic() reads; - is standard input"},
           {"--until", &options->until, "At the end of input, also fire the timers due by this time"},
           {"--format", &options->format, "table, jsonl or csv (a table on a terminal, else jsonl)"},
           {"--strict", &options->strict, "Exit with 1 if any row is rejected"},
           {"--threads", &options->threads, "Threads that read files (all cores)"},
           {"--max-keys", &options->max_keys, "Keys that one operator may hold (2000000)"},
           {"--max-buffer", &options->max_buffer, "Memory for one sort or join (1GiB)"}},
          [options] {
            const Result<ExitStatus> status = run(*options);
            return status ? *status : report(status.error(), kBadUsage);
          }};
}

}  // namespace weir::cli
