#pragma once

#include <memory>
#include <string>

#include "base/result.h"
#include "base/time.h"

namespace weir::format {

// A line of a capture, as `mosquitto_sub -F %j` prints it.
struct Captured {
  Timestamp arrival = 0;
  std::string_view topic;
  std::string_view payload;
  int qos = 0;
  bool retain = false;
  // If another Weir forwarded it: that bridge's name, and when it arrived there.
  std::string_view link;
  Timestamp first_arrival = 0;
};

// Appends the line, with its newline.
void append_captured(std::string& out, const Captured& message);

class CaptureReader {
 public:
  struct Line {
    std::uint64_t number = 0;
    Result<Captured> message;  // Valid until the next line is read.
    std::string warning;       // Such as a `payloadlen` that disagrees.
  };

  // A file, gzipped or not, or "-" for standard input.
  static Result<std::unique_ptr<CaptureReader>> open(const std::string& path);
  virtual ~CaptureReader() = default;
  // False at the end; an error only if the file cannot be read.
  virtual Result<bool> read(Line& line) = 0;
  // Whether read() can return without waiting for input.
  virtual bool ready() const = 0;

  virtual std::uint64_t bytes_read() const = 0;
  virtual std::uint64_t bytes_total() const = 0;
};

}  // namespace weir::format
