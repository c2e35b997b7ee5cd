#pragma once

#include <cstdint>
#include <string>

#include "base/file.h"
#include "base/time.h"

namespace weir::connectors {

// How much of which file is accounted for in the store. What lies beyond it is still in the queue.
struct FileMark {
  std::uint64_t inode = 0;
  std::uint64_t size = 0;

  bool operator==(const FileMark&) const = default;
};

std::string encode(const FileMark& mark);

// A regular file, open for appending.
class SinkFile {
 public:
  // Makes the file and its folders, durably, if they are missing.
  static Result<SinkFile> open(const std::string& path);

  // After a crash, cuts off what follows the mark, unless that is more than the queue can account for.
  static Result<> roll_back(const std::string& path, std::string_view stored_mark,
                            std::uint64_t queued_bytes);

  const FileMark& mark() const { return mark_; }
  Timestamp modified() const { return modified_; }
  bool ends_mid_line() const;

  // On disk when it succeeds, and undone when it fails.
  Result<> append(std::string_view bytes);

 private:
  std::string path_;
  Descriptor file_;
  FileMark mark_;
  Timestamp modified_ = 0;
};

}  // namespace weir::connectors
