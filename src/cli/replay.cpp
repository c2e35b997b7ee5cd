#include <unistd.h>

#include <algorithm>

#include "base/log.h"
#include "cli/broker_options.h"
#include "cli/publisher.h"
#include "format/capture.h"
#include "mqtt/topic.h"

namespace weir::cli {
namespace {

struct ReplayArguments {
  BrokerOptions broker;
  std::string file;
  double speed = 1;
  std::int64_t qos = -1;
  bool no_retain = false;
};

class Republisher {
 public:
  Republisher(const ReplayArguments& arguments, format::CaptureReader& reader)
      : arguments_(arguments), reader_(reader) {}

  Result<> run(net::MqttClient::Options connection) {
    WEIR_TRY(publisher_.connect(std::move(connection)));
    format::CaptureReader::Line line;
    Result<bool> more = true;
    while (true) {
      if (arguments_.file == "-" && !reader_.ready()) WEIR_TRY(publisher_.wait_for_input(STDIN_FILENO));
      more = reader_.read(line);
      if (!more.value_or(false)) break;
      WEIR_TRY(handle(line));
    }
    WEIR_TRY(publisher_.finish());
    fmt::print(stderr, "published {} messages{}\n", published_,
               reserved_ == 0 ? "" : fmt::format(", and left out {} on a broker's own topics", reserved_));
    WEIR_TRY(more);
    if (unreadable_ > 0) return fail("{} lines of '{}' could not be replayed", unreadable_, arguments_.file);
    return {};
  }

 private:
  Result<> handle(const format::CaptureReader::Line& line) {
    if (!line.warning.empty()) log::warning("line {}: {}", line.number, line.warning);
    const Result<> usable =
        line.message ? check_topic(std::string(line.message->topic)) : Failure(line.message.error());
    if (!usable) {
      ++unreadable_;
      log::warning("line {}: {}", line.number, usable.error().message);
      return {};
    }
    const format::Captured& message = *line.message;
    if (message.topic.starts_with("$SYS/") || message.topic.starts_with("$weir")) {
      ++reserved_;
      return {};
    }
    if (arguments_.speed > 0) WEIR_TRY(publisher_.wait_until(due(message.arrival)));
    ++published_;
    return publisher_.publish(
        {.topic = message.topic,
         .payload = message.payload,
         .qos = static_cast<std::uint8_t>(arguments_.qos >= 0 ? arguments_.qos : message.qos),
         .retain = message.retain && !arguments_.no_retain});
  }

  // Measured from the first message, so that small delays do not add up.
  Instant due(Timestamp arrival) {
    if (published_ == 0) {
      first_arrival_ = arrival;
      started_ = monotonic_now();
    }
    const double wait = static_cast<double>(arrival - first_arrival_) / arguments_.speed;
    return started_ + static_cast<Micros>(std::clamp(wait, 0.0, static_cast<double>(kMaxDuration)));
  }

  const ReplayArguments& arguments_;
  format::CaptureReader& reader_;
  Publisher publisher_;
  Timestamp first_arrival_ = 0;
  Instant started_ = 0;
  std::uint64_t published_ = 0;
  std::uint64_t reserved_ = 0;
  std::uint64_t unreadable_ = 0;
};

Result<net::MqttClient::Options> check(ReplayArguments& arguments) {
  if (!(arguments.speed >= 0)) return fail("--speed is a factor such as 10, or 0 for no waiting");
  if (arguments.qos != -1) WEIR_TRY(check_qos(arguments.qos));
  return arguments.broker.resolve();
}

ExitStatus run(ReplayArguments& arguments) {
  const auto connection = check(arguments);
  if (!connection) return report(connection.error(), kBadUsage);
  const auto reader = format::CaptureReader::open(arguments.file);
  if (!reader) return report(reader.error(), kBadUsage);
  const Result<> replayed = Republisher(arguments, **reader).run(*connection);
  return replayed ? kDone : report(replayed.error(), kFailed);
}

}  // namespace

Command replay_command() {
  auto arguments = std::make_shared<ReplayArguments>();
  std::vector<Option> options{
      {"capture", &arguments->file, "The capture, gzipped or not; - is standard input", true},
      {"--speed", &arguments->speed, "Times faster than it was recorded (default 1); 0 does not wait at all"},
      {"-q,--qos", &arguments->qos, "Publish at this QoS (default: as recorded)"},
      {"--no-retain", &arguments->no_retain, "Leave the broker's retained messages as they are"}};
  arguments->broker.add_to(options);
  return {"replay", "Publish a capture to an MQTT broker", "weir replay today.jsonl --speed 60",
          std::move(options), [arguments] { return run(*arguments); }};
}

}  // namespace weir::cli
