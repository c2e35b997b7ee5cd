#include "cli/subscriber.h"

#include "base/file.h"
#include "cli/broker_options.h"
#include "cli/interrupt.h"
#include "format/capture.h"
#include "mqtt/topic.h"

namespace weir::cli {
namespace {

mqtt::Subscribe subscription_for(const Listening& listening) {
  mqtt::Subscribe subscribe;
  for (const std::string& filter : listening.filters) {
    subscribe.filters.push_back({filter, {.qos = static_cast<std::uint8_t>(listening.qos)}});
  }
  return subscribe;
}

Result<> check_granted(const mqtt::Suback& suback, const std::vector<std::string>& filters) {
  for (std::size_t i = 0; i < filters.size() && i < suback.reasons.size(); ++i) {
    if (!is_failure(suback.reasons[i])) continue;
    const auto detail = suback.properties.text(mqtt::Property::kReasonString);
    return fail("the broker refused the subscription to '{}': {:?}", filters[i],
                detail.value_or(describe(suback.reasons[i])));
  }
  return {};
}

}  // namespace

void Listening::add_to(std::vector<Option>& options) {
  options.insert(options.end(), {{"-t,--topic", &filters, "A topic filter; may be repeated"},
                                 {"-q,--qos", &qos, "The highest QoS to receive at"},
                                 {"-C,--count", &count, "Stop after this many messages"},
                                 {"-W,--timeout", &seconds, "Stop after this many seconds"}});
}

Result<> Listening::check() const {
  if (filters.empty()) return fail("give a topic filter with -t, such as -t '#'");
  for (const std::string& filter : filters) {
    if (!mqtt::parse_subscription(filter)) {
      return fail("'{}' is not a topic filter: '+' and '#' stand for whole levels, and '#' comes last",
                  filter);
    }
  }
  if (count < 0 || !(seconds >= 0 && seconds <= 1e9))
    return fail("-C is a number of messages, and -W of seconds");
  return check_qos(qos);
}

Instant Listening::deadline() const {
  return seconds > 0 ? monotonic_now() + static_cast<Micros>(seconds * kSecond) : kNever;
}

Result<std::int64_t> listen(net::MqttClient::Options connection, const Listening& listening, int fd,
                            const Printer& print) {
  catch_interrupts();
  net::MqttClient client;
  std::string pending;
  std::int64_t printed = 0;
  Result<> granted;
  const auto wants_more = [&] { return listening.count == 0 || printed < listening.count; };
  connection.events.on_subscribed = [&](const mqtt::Suback& suback) {
    granted = check_granted(suback, listening.filters);
  };
  connection.events.on_message = [&](const mqtt::Publish& message) {
    if (!wants_more()) return;
    if (print(pending, message)) ++printed;
    client.session().acknowledge(message.packet_id, message.qos);  // Leaves with the next exchange.
  };
  WEIR_TRY(client.connect(std::move(connection)));
  client.session().subscribe(subscription_for(listening));

  const Instant deadline = listening.deadline();
  WEIR_TRY(write_output(fd, pending));
  while (wants_more() && !interrupted() && monotonic_now() < deadline) {
    const Result<> exchanged = client.exchange(deadline, interrupt_fd());
    WEIR_TRY(write_output(fd, pending));
    WEIR_TRY(exchanged);
    WEIR_TRY(granted);
  }
  // All is printed, so a broker that has gone by now changes nothing.
  static_cast<void>(client.close(monotonic_now() + kSecond));
  return printed;
}

void append_capture_line(std::string& out, const mqtt::Publish& message) {
  format::append_captured(out, {wall_now(), message.topic, message.payload, message.qos, message.retain});
}

Result<> write_output(int fd, std::string& pending) {
  if (!write_all(fd, pending)) return fail_on_file("write", "the output");
  pending.clear();
  return {};
}

ExitStatus report_listening(const Result<std::int64_t>& printed, const Listening& listening) {
  if (!printed) return report(printed.error(), kFailed);
  if (*printed >= listening.count || interrupted()) return kDone;
  return report({fmt::format("timed out after {} of {} messages", *printed, listening.count)}, kFailed);
}

}  // namespace weir::cli
