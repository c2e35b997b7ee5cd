#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "base/file.h"
#include "base/text.h"
#include "cli/api_client.h"
#include "cli/broker_options.h"
#include "cli/interrupt.h"
#include "cli/subscriber.h"
#include "net/url.h"
#include "server/api_guard.h"

namespace weir::cli {
namespace {

struct RecordArguments {
  BrokerOptions broker;
  ApiOptions api;
  Listening listening{.qos = 2};
  std::string file;
  bool append = false;
};

Result<bool> uses_api(const RecordArguments& arguments) {
  const bool names_a_server = !arguments.api.server.empty() || !arguments.api.data.empty();
  if (arguments.broker.names_a_broker()) {
    if (names_a_server)
      return fail("give a broker (--mqtt, -h, -p) or a server (--server, --data), not both");
    return false;
  }
  return names_a_server || std::getenv("WEIR_TOKEN") ||
         file_exists(fmt::format("weir-data/{}", server::kTokenFile));
}

Result<Descriptor> open_output(const RecordArguments& arguments) {
  if (arguments.file.empty() || arguments.file == "-") return Descriptor(::dup(STDOUT_FILENO));
  Descriptor file(::open(arguments.file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file) return fail_on_file("write", arguments.file);
  if (!arguments.append && ::lseek(file.get(), 0, SEEK_END) > 0) {
    return fail("'{}' already holds something: delete it, or add to it with --append", arguments.file);
  }
  return file;
}

Result<std::int64_t> record_from_api(const ApiClient& client, const Listening& listening, int fd) {
  catch_interrupts();
  std::string target = "/api/v1/record";
  char separator = '?';
  for (const std::string& filter : listening.filters) {
    target += fmt::format("{}topic={}", std::exchange(separator, '&'), net::percent_encode(filter));
  }
  const Instant deadline = listening.deadline();
  std::string pending, failure;
  std::int64_t count = 0;
  Result<> written;
  bool stopped = false;
  const auto on_line = [&](std::string_view line) {
    if (is_error_line(line)) {
      failure = ApiResponse{200, std::string(line)}.error().message;
      return false;
    }
    if (!line.empty()) pending.append(line).push_back('\n');
    stopped = !line.empty() && ++count == listening.count;
    return !stopped;
  };
  const auto on_pause = [&] {
    written = write_output(fd, pending);
    stopped = !written || interrupted() || monotonic_now() >= deadline;
    return !stopped;
  };
  const Result<ApiResponse> response = client.stream("GET", target, {}, {on_line, on_pause});
  WEIR_TRY(written);
  WEIR_TRY(write_output(fd, pending));
  if (!response) return Failure(response.error());
  if (!response->ok()) return fail("the server answered {}: {}", response->status, trim(response->body));
  if (!failure.empty()) return fail("the server ended the recording after {} messages: {}", count, failure);
  if (!stopped) return fail("the server ended the recording after {} messages", count);
  return count;
}

bool capture(std::string& out, const mqtt::Publish& message) {
  append_capture_line(out, message);
  return true;
}

// Checks all that the user gave, and returns the work itself.
Result<std::function<Result<std::int64_t>(int fd)>> plan(RecordArguments& arguments) {
  Listening& listening = arguments.listening;
  if (listening.filters.empty()) listening.filters = {"#"};
  WEIR_TRY(listening.check());
  if (WEIR_TRY(uses_api(arguments))) {
    arguments.api.ca_file = arguments.broker.tls.ca;
    const ApiClient client = WEIR_TRY(ApiClient::open(arguments.api));
    return [client, &listening](int fd) { return record_from_api(client, listening, fd); };
  }
  const auto connection = WEIR_TRY(arguments.broker.resolve());
  return [connection, &listening](int fd) { return listen(connection, listening, fd, capture); };
}

ExitStatus run(RecordArguments& arguments) {
  const auto record = plan(arguments);
  if (!record) return report(record.error(), kBadUsage);
  const Result<Descriptor> output = open_output(arguments);
  if (!output) return report(output.error(), kBadUsage);
  return report_listening((*record)(output->get()), arguments.listening);
}

}  // namespace

Command record_command() {
  auto arguments = std::make_shared<RecordArguments>();
  std::vector<Option> options{
      {"file,-o,--output", &arguments->file, "The capture to write (default: standard output)"},
      {"--append", &arguments->append, "Add to a capture that exists"}};
  arguments->listening.add_to(options);
  arguments->api.add_to(options);
  std::erase_if(options,
                [](const Option& option) { return option.names == "--cafile"; });  // One serves both.
  arguments->broker.add_to(options);
  return {"record", "Write MQTT traffic to a capture, for weir run and weir replay",
          "weir record -t 'plant/#' today.jsonl", std::move(options),
          [arguments] { return run(*arguments); }};
}

}  // namespace weir::cli
