#include <unistd.h>

#include <charconv>
#include <cmath>
#include <memory>

#include "cli/command.h"
#include "cli/row_printer.h"
#include "data/json_object.h"
#include "mqtt/topic.h"
#include "schedule/simulation.h"

namespace weir::cli {
namespace {

constexpr std::size_t kMaxChannels = 32;
constexpr std::int64_t kMaxCores = 256, kMaxMessages = 1'000'000;
constexpr double kMaxTasks = 2e6;  // In one run, of which a search for the capacity makes ten.

struct Arguments {
  std::vector<std::string> channels;
  std::int64_t cores = 2;
  std::int64_t messages = 20'000;
  std::int64_t seed = 1;
  bool capacity = false;
};

struct Mix {
  std::vector<std::string> names;
  schedule::Experiment experiment;
};

constexpr std::pair<std::string_view, schedule::Policy> kPolicies[] = {{"first-come", {false, false}},
                                                                       {"dispatch-alone", {false, true}},
                                                                       {"scheduling-alone", {true, false}},
                                                                       {"weir", {true, true}}};

Result<schedule::Nanos> read_duration(std::string_view text) {
  const std::optional<Micros> duration = parse_duration(text);
  if (!duration || *duration <= 0 || *duration > kHour)
    return fail("'{}' is not a duration from 1us to 1h", text);
  return *duration * schedule::kNanosPerMicro;
}

Result<> add_channel(Mix& mix, std::string_view text) {
  std::vector<std::string_view> parts;
  for (mqtt::Levels levels(text); !levels.at_end();) parts.push_back(levels.next());
  if (parts.size() < 3 || parts.size() > 4)
    return fail("'{}' is not NAME/RATE/COST[/DEADLINE], such as trips/1000/50us/5ms", text);
  schedule::Traffic traffic;
  const auto [end, error] = std::from_chars(parts[1].begin(), parts[1].end(), traffic.per_second);
  if (end != parts[1].end() || !(traffic.per_second >= 0.01 && traffic.per_second <= 1e8))
    return fail("'{}' is not a rate from 0.01 to 100000000 messages a second", parts[1]);
  traffic.cost = WEIR_TRY(read_duration(parts[2]));
  if (traffic.cost > kSecond * schedule::kNanosPerMicro) return fail("a message may cost at most 1s");
  if (parts.size() == 4) traffic.deadline = WEIR_TRY(read_duration(parts[3]));
  mix.names.emplace_back(parts[0]);
  mix.experiment.channels.push_back(traffic);
  return {};
}

double expected_tasks(const schedule::Experiment& experiment) {
  double rate = 0, tasks = 0;
  for (const schedule::Traffic& traffic : experiment.channels) {
    rate += traffic.per_second;
    tasks += traffic.per_second * std::ceil(static_cast<double>(traffic.cost) / schedule::kSlice);
  }
  return tasks / rate * static_cast<double>(experiment.messages);
}

Result<Mix> read_mix(Arguments arguments) {
  if (arguments.cores < 1 || arguments.cores > kMaxCores) return fail("--cores is from 1 to {}", kMaxCores);
  if (arguments.messages < 1 || arguments.messages > kMaxMessages)
    return fail("--messages is from 1 to {}", kMaxMessages);
  if (arguments.channels.size() > kMaxChannels) return fail("there may be {} channels at most", kMaxChannels);
  if (arguments.channels.empty()) arguments.channels = {"trips/1000/100us/5ms", "bulk/50/20ms/1s"};
  Mix mix{.experiment = {.cores = static_cast<std::size_t>(arguments.cores),
                         .messages = static_cast<std::uint64_t>(arguments.messages),
                         .seed = static_cast<std::uint64_t>(arguments.seed)}};
  for (const std::string& text : arguments.channels) WEIR_TRY(add_channel(mix, text));
  if (expected_tasks(mix.experiment) > kMaxTasks)
    return fail("this mix makes more than {:.0f} tasks: lower --messages", kMaxTasks);
  return mix;
}

void add_outcomes(RowPrinter& printer, std::string_view policy, const Mix& mix) {
  std::vector<schedule::Outcome> outcomes = schedule::simulate(mix.experiment);
  outcomes.push_back(schedule::total(outcomes));
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    printer.add_object(
        JsonObject()
            .add("policy", policy)
            .add("channel", i < mix.names.size() ? mix.names[i] : "(all)")
            .add("messages", outcomes[i].messages)
            .add("refused", outcomes[i].refused)
            .add("late", outcomes[i].late)
            .add("failure_rate", Value::real(std::round(outcomes[i].failure_rate() * 1e4) / 1e4))
            .take());
  }
}

ExitStatus run(const Arguments& arguments) {
  Result<Mix> mix = read_mix(arguments);
  if (!mix) return report(mix.error(), kBadUsage);
  RowPrinter printer(::isatty(STDOUT_FILENO) != 0 ? format::RowStyle::Table : format::RowStyle::JsonLines);
  for (const auto& [name, policy] : kPolicies) {
    mix->experiment.policy = policy;
    if (arguments.capacity) {
      const auto capacity = std::llround(schedule::capacity(mix->experiment));
      printer.add_object(JsonObject().add("policy", name).add("messages_per_second", capacity).take());
    } else {
      add_outcomes(printer, name, *mix);
    }
  }
  const Result<> printed = printer.finish();
  return printed ? kDone : report(printed.error(), kFailed);
}

}  // namespace

Command simulate_deadlines_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {"deadlines",
          "Run the matching scheduler, and three simpler ones, on a mix of channels",
          "weir simulate deadlines --cores 8 --channel trips/4000/100us/5ms --channel bulk/200/20ms/1s",
          {{"--channel", &arguments->channels, "NAME/RATE/COST[/DEADLINE], rate a second; may be repeated"},
           {"--cores", &arguments->cores, "How many cores to model"},
           {"--messages", &arguments->messages, "How many messages in all"},
           {"--seed", &arguments->seed, "For the random arrivals and costs"},
           {"--capacity", &arguments->capacity, "Scale the rates to the most at which under 1% fail"}},
          [arguments] { return run(*arguments); }};
}

}  // namespace weir::cli
