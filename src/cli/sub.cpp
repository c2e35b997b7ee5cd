#include <unistd.h>

#include <algorithm>

#include "cli/broker_options.h"
#include "cli/subscriber.h"
#include "data/encoding.h"
#include "data/time_text.h"
#include "match/content_filter.h"
#include "mqtt/topic.h"

namespace weir::cli {
namespace {

struct SubArguments {
  BrokerOptions broker;
  Listening listening;
  std::vector<std::string> hidden;
  std::string format;
  std::string where;
  bool verbose = false;
  bool no_newline = false;
  bool no_retained = false;
};

constexpr std::string_view kCodes = "%tplqrxIUj";

Result<> check_format(std::string_view format) {
  for (std::size_t at = format.find('%'); at != std::string_view::npos; at = format.find('%', at + 2)) {
    if (at + 1 == format.size() || kCodes.find(format[at + 1]) == std::string_view::npos) {
      return fail("-F knows %t, %p, %l, %q, %r, %x, %I, %U, %j and %%, but not '{}'", format.substr(at, 2));
    }
  }
  return {};
}

// A publisher's bytes must not drive the terminal; a pipe gets them as they are.
void append_text(std::string& out, std::string_view text) {
  static const bool to_terminal = ::isatty(STDOUT_FILENO) != 0;
  to_terminal ? append_printable(out, text) : void(out += text);
}

void append_field(std::string& out, char code, const mqtt::Publish& message) {
  switch (code) {
    case 't': return append_text(out, message.topic);
    case 'p': return append_text(out, message.payload);
    case 'l': out += std::to_string(message.payload.size()); return;
    case 'q': out += std::to_string(message.qos); return;
    case 'r': out += message.retain ? '1' : '0'; return;
    case 'I': return append_time(out, wall_now());
    case 'U': {
      const Timestamp now = wall_now();
      out += fmt::format("{}.{:06}", now / kSecond, now % kSecond);
      return;
    }
    case 'x':
      for (const unsigned char byte : message.payload) out += fmt::format("{:02x}", byte);
      return;
    case 'j': append_capture_line(out, message); return out.pop_back();
    default: out += code;
  }
}

bool print(const SubArguments& arguments, std::string& out, const mqtt::Publish& message) {
  const auto hides_it = [&](const std::string& filter) { return mqtt::matches(filter, message.topic); };
  if ((message.retain && arguments.no_retained) || std::ranges::any_of(arguments.hidden, hides_it))
    return false;
  const std::string& format = arguments.format;
  for (std::size_t i = 0; i < format.size(); ++i) {
    format[i] == '%' ? append_field(out, format[++i], message) : out.push_back(format[i]);
  }
  if (!arguments.no_newline) out += '\n';
  return true;
}

// The prefix, unlike the property, works in every version of MQTT, and no other broker takes it to mean all.
Result<> add_condition(std::string_view where, std::vector<std::string>& filters) {
  if (const auto compiled = match::ContentFilter::compile(where); !compiled)
    return Failure(Error{"in --where: " + compiled.error().message, {}, compiled.error().hint});
  for (std::string& filter : filters) {
    const mqtt::SharedFilter parsed = mqtt::parse_subscription(filter).value();
    if (!parsed.where.empty()) return fail("'{}' has a content filter already, beside --where", filter);
    filter.insert(filter.size() - parsed.filter.size(), mqtt::where_prefix(where));
  }
  return {};
}

Result<net::MqttClient::Options> check(SubArguments& arguments) {
  if (arguments.format.empty()) arguments.format = arguments.verbose ? "%t %p" : "%p";
  WEIR_TRY(check_format(arguments.format));
  WEIR_TRY(arguments.listening.check());
  if (!arguments.where.empty()) WEIR_TRY(add_condition(arguments.where, arguments.listening.filters));
  for (const std::string& filter : arguments.hidden) {
    if (!mqtt::is_valid_filter(filter)) return fail("'{}' is not a topic filter", filter);
  }
  return arguments.broker.resolve();
}

ExitStatus run(SubArguments& arguments) {
  const auto connection = check(arguments);
  if (!connection) return report(connection.error(), kBadUsage);
  const auto printer = [&](std::string& out, const mqtt::Publish& message) {
    return print(arguments, out, message);
  };
  return report_listening(listen(*connection, arguments.listening, STDOUT_FILENO, printer),
                          arguments.listening);
}

}  // namespace

Command sub_command() {
  auto arguments = std::make_shared<SubArguments>();
  std::vector<Option> options;
  arguments->listening.add_to(options);
  options.insert(options.end(),
                 {{"-v,--verbose", &arguments->verbose, "Print the topic before each message"},
                  {"--where", &arguments->where, "Have Weir send only messages for which this SQL is true"},
                  {"-F,--format", &arguments->format, "Print with %t %p %l %q %r %x %I %U %j"},
                  {"-T,--filter-out", &arguments->hidden, "Hide this filter; may be repeated"},
                  {"-R,--no-retained", &arguments->no_retained, "Hide stored retained messages"},
                  {"-N,--no-newline", &arguments->no_newline, "Print no newline after a message"}});
  arguments->broker.add_to(options);
  return {"sub", "Print messages from an MQTT broker", "weir sub -t 'alarms/#' -v", std::move(options),
          [arguments] { return run(*arguments); }};
}

}  // namespace weir::cli
