#include "format/byte_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>

#include "base/check.h"
#include "format/transcoder.h"

namespace weir::format {
namespace {

// Not through zlib, which would wait to fill its buffer.
class PipeSource final : public ByteSource {
 public:
  explicit PipeSource(int descriptor) : descriptor_(descriptor) {}
  ~PipeSource() override { ::close(descriptor_); }

  Result<std::size_t> read(std::span<char> room) override {
    const ssize_t size = TEMP_FAILURE_RETRY(::read(descriptor_, room.data(), room.size()));
    if (size < 0) return fail("{}", std::strerror(errno));
    position_ += static_cast<std::uint64_t>(size);
    return static_cast<std::size_t>(size);
  }
  bool never_waits() const override { return false; }
  std::uint64_t position() const override { return position_; }

 private:
  int descriptor_;
  std::uint64_t position_ = 0;
};

// zlib reads a file that is not gzipped straight into the caller's memory.
class FileSource final : public ByteSource {
 public:
  explicit FileSource(int descriptor) : file_(gzdopen(descriptor, "rb")) { WEIR_CHECK(file_ != nullptr); }
  ~FileSource() override { gzclose(file_); }

  Result<std::size_t> read(std::span<char> room) override {
    const int size = gzread(file_, room.data(), static_cast<unsigned>(room.size()));
    int error = Z_OK;
    gzerror(file_, &error);
    if (size > 0 || error == Z_OK) return static_cast<std::size_t>(size);
    if (error == Z_ERRNO) return fail("{}", std::strerror(errno));
    return fail("the gzip data is {}", error == Z_BUF_ERROR ? "cut short" : "damaged");
  }
  bool never_waits() const override { return true; }
  std::uint64_t position() const override { return static_cast<std::uint64_t>(gzoffset(file_)); }

 private:
  gzFile file_;
};

class TranscodedSource final : public ByteSource {
 public:
  TranscodedSource(std::unique_ptr<ByteSource> source, const std::string& encoding)
      : source_(std::move(source)), transcoder_(encoding) {}

  Result<std::size_t> read(std::span<char> room) override {
    while (converted_.empty() && !ended_) {
      const std::size_t size = WEIR_TRY(source_->read(room));
      transcoder_.convert({room.data(), size}, converted_);
      ended_ = size == 0;
      if (ended_) transcoder_.finish(converted_);
    }
    const std::size_t size = converted_.copy(room.data(), room.size());
    converted_.erase(0, size);
    return size;
  }
  bool never_waits() const override { return source_->never_waits(); }
  std::uint64_t position() const override { return source_->position(); }

 private:
  std::unique_ptr<ByteSource> source_;
  Transcoder transcoder_;
  std::string converted_;
  bool ended_ = false;
};

}  // namespace

Result<std::unique_ptr<ByteSource>> ByteSource::open(const std::string& path, const std::string& encoding) {
  const int descriptor =
      path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return fail("{}", std::strerror(errno));
  struct stat status{};
  std::unique_ptr<ByteSource> source;
  if (::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
    source = std::make_unique<FileSource>(descriptor);
  } else {
    source = std::make_unique<PipeSource>(descriptor);
  }
  if (S_ISDIR(status.st_mode)) return fail("it is a folder; name its files with a pattern such as '*.csv'");
  if (!encoding.empty()) source = std::make_unique<TranscodedSource>(std::move(source), encoding);
  return source;
}

std::uint64_t stored_size(const std::string& path) {
  struct stat status{};
  const int result = path == "-" ? ::fstat(STDIN_FILENO, &status) : ::stat(path.c_str(), &status);
  return result == 0 && S_ISREG(status.st_mode) ? static_cast<std::uint64_t>(status.st_size) : 0;
}

}  // namespace weir::format
