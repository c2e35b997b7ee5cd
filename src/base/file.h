#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"

namespace weir {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

// "cannot ACTION 'PATH': " and what errno says.
Failure fail_on_file(std::string_view action, std::string_view path);

// For files that people write: one larger than `max_bytes` is refused.
Result<std::string> read_file(const std::string& path, std::size_t max_bytes = std::size_t{256} << 20);

// After a crash the file has its old content or its new. An existing file keeps its owner and mode; a new
// one gets `mode`.
Result<> replace_file(const std::string& path, std::string_view content, unsigned mode);

// False, with errno set, if not all was written.
bool write_all(int fd, std::string_view bytes);

// Makes the names in a folder durable.
Result<> sync_folder(const std::string& path);

bool file_exists(const std::string& path);

// "a/b" for "a/b/c", and "." for "c".
std::string folder_of(std::string_view path);

}  // namespace weir
