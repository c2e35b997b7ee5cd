#pragma once

#include <map>
#include <memory>
#include <span>

#include "offload/reference.h"

// Operator instances: they take a splitter's events, and give a row for each of their windows.
//
// A server sends Define once a second, Watermark when time windows are due, and Forget when a rule goes. It
// is answered with Row, and after a Define or Watermark with Progress. Bodies are written with ByteWriter.
namespace weir::udp {

struct Definition {
  std::uint64_t epoch = 0;  // With another, the action starts afresh.
  offload::Window window;
  Micros ahead = kHour;
  std::string sql;

  std::string encode() const;
  static std::optional<Definition> decode(std::string_view bytes);
};

// The body of Progress. Its `position` is the number of the first time window that is still open.
struct Progress {
  std::uint64_t events = 0;
  std::uint64_t refused = 0;  // Events that were late, too far ahead, or past the limit on open windows.
  std::uint64_t rows = 0;

  std::string encode() const;
  static std::optional<Progress> decode(std::string_view bytes);
};

// A Row's body has any number of these: the key, the window, and as text its aggregates' values and its time.
struct WindowRow {
  std::int64_t key = 0;
  std::int64_t window = 0;
  std::string_view values;
};
std::vector<WindowRow> decode_rows(std::string_view body);

// The first time window that a watermark leaves open.
std::int64_t first_open_window(const offload::Window& window, Timestamp watermark);

// All the instances that one host or thread runs.
class InstanceHost {
 public:
  static constexpr std::size_t kMaxOpenWindows = 4'000'000;  // For one action.
  static constexpr Micros kForgetAfter = 10 * kMinute;

  InstanceHost();
  ~InstanceHost();

  void handle(std::span<const offload::Message> messages, Timestamp now, const offload::Emit& reply);
  bool runs(std::uint32_t action) const { return actions_.contains(action); }
  // Drops the actions of a server that has gone.
  void forget_silent(Timestamp now);

 private:
  class Windows;
  void define(const offload::Message& message, Timestamp now, const offload::Emit& reply);

  std::map<std::uint32_t, std::unique_ptr<Windows>> actions_;
};

}  // namespace weir::udp
