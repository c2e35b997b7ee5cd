#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "net/mqtt_client.h"

namespace weir::cli {

// What sub and record listen to, and for how long. Zero is no limit.
struct Listening {
  std::vector<std::string> filters;
  std::int64_t qos = 0;
  std::int64_t count = 0;
  double seconds = 0;

  // The options point into this object.
  void add_to(std::vector<Option>& options);
  Result<> check() const;
  Instant deadline() const;
};

// Appends what should be printed for a message; false if it is passed over, and so does not count.
using Printer = std::function<bool(std::string& out, const mqtt::Publish&)>;

// Prints messages on `fd` until the count, the time or an interrupt, and returns how many. A message is
// acknowledged only once it has been written.
Result<std::int64_t> listen(net::MqttClient::Options connection, const Listening& listening, int fd,
                            const Printer& print);

// A message as a line of a capture, arriving now.
void append_capture_line(std::string& out, const mqtt::Publish& message);

// Writes all of `pending` and empties it.
Result<> write_output(int fd, std::string& pending);

// Running out of time before a count that was asked for is a failure.
ExitStatus report_listening(const Result<std::int64_t>& printed, const Listening& listening);

}  // namespace weir::cli
