#pragma once

#include <ctime>
#include <string>
#include <vector>

#include "base/file.h"
#include "flags.h"
#include "mqtt/decode.h"

namespace weir::load {

using Nanos = std::int64_t;
inline constexpr Nanos kNanosPerSecond = 1'000'000'000;
inline constexpr std::string_view kUrgentTopic = "urgent";

Nanos read_clock(clockid_t clock = CLOCK_MONOTONIC);

// One class of traffic.
struct Tally {
  double percentile_us(double fraction);

  std::int64_t sent = 0;
  std::int64_t owed = 0;
  std::int64_t delivered = 0;
  std::vector<float> latencies_us;
};

struct Totals {
  Tally bulk;
  Tally urgent;
  std::int64_t acked = 0;
  std::int64_t refused = 0;
  std::int64_t duplicates = 0;
  std::int64_t disconnects = 0;
  Nanos last_progress = 0;
};

// One client. Each payload starts with its send time, publisher and number, so that subscribers can
// count latency, loss and duplicates. A broker that breaks the protocol causes a std::runtime_error.
class Connection {
 public:
  // Returns once connected.
  Connection(const Flags& flags, Totals& totals, const std::string& client_id, bool persistent = false,
             int receive_buffer = 0);

  void subscribe(std::string_view filter);
  // `fan_out` is the number of deliveries that each message is owed.
  void prepare_publisher(std::string_view topic, std::uint32_t index, std::int64_t fan_out);

  bool can_publish() const { return socket_ && out_.size() < 65536 && unacked_ < window_; }
  void publish(Tally& tally, Nanos now);
  void flush();
  // Reads at most `limit` bytes, without waiting.
  void receive(std::int64_t limit = INT64_MAX);

  int fd() const { return socket_.get(); }
  bool is_settled() const { return out_.empty() && unacked_ == 0; }
  std::int64_t sent() const { return sent_; }
  std::int64_t bytes_read() const { return bytes_read_; }

 private:
  void await_reply();
  void on_packet(const mqtt::Frame& frame);
  void on_publish(const mqtt::Publish& publish);
  void drop();

  const Flags& flags_;
  Totals& totals_;
  Descriptor socket_;
  std::string in_;
  std::string out_;
  std::string frame_;  // A ready PUBLISH, patched for every message.
  std::uint32_t index_ = 0;
  std::int64_t window_;
  std::int64_t fan_out_ = 0;
  std::int64_t replies_ = 0;
  std::int64_t bytes_read_ = 0;
  std::int64_t sent_ = 0;
  std::int64_t unacked_ = 0;
  std::vector<std::vector<bool>> seen_;  // By publisher and number.
};

}  // namespace weir::load
