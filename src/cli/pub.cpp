#include <unistd.h>

#include <array>

#include "base/file.h"
#include "cli/broker_options.h"
#include "cli/publisher.h"

namespace weir::cli {
namespace {

// No argument can hold a NUL, so this tells an empty -m from none.
const std::string kNotGiven(1, '\0');

struct PubArguments {
  BrokerOptions broker;
  std::string topic;
  std::string message = kNotGiven;
  std::string file;
  bool stdin_lines = false;
  bool stdin_whole = false;
  bool empty = false;
  std::int64_t qos = 0;
  bool retain = false;
  std::int64_t repeat = 1;
  double repeat_delay_seconds = 0;
};

Result<std::string> checked_payload(const PubArguments& arguments) {
  WEIR_TRY(check_topic(arguments.topic));
  WEIR_TRY(check_qos(arguments.qos));
  if (arguments.repeat < 1 ||
      !(arguments.repeat_delay_seconds >= 0 && arguments.repeat_delay_seconds <= 1e9)) {
    return fail("--repeat is at least 1, and --repeat-delay a number of seconds");
  }
  const bool has_message = arguments.message != kNotGiven;
  if (has_message + !arguments.file.empty() + arguments.stdin_lines + arguments.stdin_whole +
          arguments.empty !=
      1) {
    return fail("give the message with exactly one of -m, -f, -l, -s and -n");
  }
  if (arguments.stdin_whole) return read_file("/dev/stdin");
  if (!arguments.file.empty()) return read_file(arguments.file);
  return has_message ? arguments.message : "";
}

Result<> publish_lines(Publisher& publisher, mqtt::Publish message) {
  std::string line;
  const auto publish_line = [&] {
    if (line.ends_with('\r')) line.pop_back();
    message.payload = line;
    Result<> published = publisher.publish(message);
    line.clear();
    return published;
  };
  std::array<char, 64 << 10> block;
  while (true) {
    WEIR_TRY(publisher.wait_for_input(STDIN_FILENO));
    const ssize_t count = ::read(STDIN_FILENO, block.data(), block.size());
    if (count < 0) return fail_on_file("read", "standard input");
    if (count == 0) return line.empty() ? Result<>() : publish_line();
    std::string_view rest(block.data(), count);
    for (std::size_t end; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1)) {
      line += rest.substr(0, end);
      WEIR_TRY(publish_line());
    }
    line += rest;
    if (line.size() > mqtt::kLargestPacketBytes) return fail("a line is longer than MQTT allows");
  }
}

Result<> publish_all(const PubArguments& arguments, net::MqttClient::Options connection,
                     std::string_view payload) {
  Publisher publisher;
  WEIR_TRY(publisher.connect(std::move(connection)));
  const mqtt::Publish message{.topic = arguments.topic,
                              .payload = payload,
                              .qos = static_cast<std::uint8_t>(arguments.qos),
                              .retain = arguments.retain};
  if (arguments.stdin_lines) {
    WEIR_TRY(publish_lines(publisher, message));
    return publisher.finish();
  }
  const auto delay = static_cast<Micros>(arguments.repeat_delay_seconds * kSecond);
  for (std::int64_t i = 0; i < arguments.repeat; ++i) {
    if (i > 0 && delay > 0) WEIR_TRY(publisher.wait_until(monotonic_now() + delay));
    WEIR_TRY(publisher.publish(message));
  }
  return publisher.finish();
}

ExitStatus run(PubArguments& arguments) {
  const auto connection = arguments.broker.resolve();
  if (!connection) return report(connection.error(), kBadUsage);
  const Result<std::string> payload = checked_payload(arguments);
  if (!payload) return report(payload.error(), kBadUsage);
  const Result<> published = publish_all(arguments, *connection, *payload);
  return published ? kDone : report(published.error(), kFailed);
}

}  // namespace

Command pub_command() {
  auto arguments = std::make_shared<PubArguments>();
  std::vector<Option> options{
      {"-t,--topic", &arguments->topic, "The topic", true},
      {"-m,--message", &arguments->message, "Send this text"},
      {"-f,--file", &arguments->file, "Send this file"},
      {"-l,--stdin-line", &arguments->stdin_lines, "Send each line of standard input"},
      {"-s,--stdin-file", &arguments->stdin_whole, "Send standard input as one message"},
      {"-n,--null-message", &arguments->empty, "Send an empty message"},
      {"-q,--qos", &arguments->qos, "0 (the default), 1 or 2"},
      {"-r,--retain", &arguments->retain, "Ask the broker to retain it"},
      {"--repeat", &arguments->repeat, "Send it this many times"},
      {"--repeat-delay", &arguments->repeat_delay_seconds, "Seconds between them"}};
  arguments->broker.add_to(options);
  return {"pub", "Publish to an MQTT broker", R"(weir pub -t plant/1/oven -m '{"temp": 91}' -q 1)",
          std::move(options), [arguments] { return run(*arguments); }};
}

}  // namespace weir::cli
