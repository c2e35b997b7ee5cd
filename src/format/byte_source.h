#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/result.h"

namespace weir::format {

// The bytes of a file, decompressed and in UTF-8.
class ByteSource {
 public:
  // "-" is standard input. `encoding` is one that Transcoder knows, or empty.
  static Result<std::unique_ptr<ByteSource>> open(const std::string& path, const std::string& encoding);
  virtual ~ByteSource() = default;

  // Waits for at least one byte, and gives no more than have arrived; none at the end.
  virtual Result<std::size_t> read(std::span<char> room) = 0;
  // False for a pipe or terminal.
  virtual bool never_waits() const = 0;
  // How much of it has been read, as stored.
  virtual std::uint64_t position() const = 0;
};

// The size of a regular file; else 0.
std::uint64_t stored_size(const std::string& path);

}  // namespace weir::format
