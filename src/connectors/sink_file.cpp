#include "connectors/sink_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/bytes.h"
#include "base/log.h"

namespace weir::connectors {
namespace {

constexpr std::uint8_t kMarkVersion = 1;

Result<> make_folders(const std::string& path) {
  if (file_exists(path) || path == folder_of(path)) return {};
  WEIR_TRY(make_folders(folder_of(path)));
  if (::mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) return fail_on_file("make the folder", path);
  return sync_folder(folder_of(path));
}

}  // namespace

std::string encode(const FileMark& mark) {
  std::string stored;
  ByteWriter out(stored);
  out.fixed(kMarkVersion);
  out.varint(mark.inode);
  out.varint(mark.size);
  return stored;
}

Result<SinkFile> SinkFile::open(const std::string& path) {
  WEIR_TRY(make_folders(folder_of(path)));
  SinkFile opened;
  opened.path_ = path;
  opened.file_ =
      Descriptor(::open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666));
  struct stat facts{};
  if (!opened.file_ || ::fstat(opened.file_.get(), &facts) != 0) return fail_on_file("open", path);
  if (!S_ISREG(facts.st_mode)) return fail("'{}' is not a regular file", path);
  if (facts.st_size == 0) WEIR_TRY(sync_folder(folder_of(path)));
  opened.mark_ = {facts.st_ino, static_cast<std::uint64_t>(facts.st_size)};
  opened.modified_ = facts.st_mtim.tv_sec * kSecond + facts.st_mtim.tv_nsec / 1000;
  return opened;
}

Result<> SinkFile::roll_back(const std::string& path, std::string_view stored_mark,
                             std::uint64_t queued_bytes) {
  ByteReader in(stored_mark);
  const bool is_known = in.fixed<std::uint8_t>() == kMarkVersion;
  const FileMark mark{in.varint(), in.varint()};
  if (!is_known || !in.ok()) return fail("the stored length of '{}' cannot be read", path);
  if (queued_bytes == 0 || !file_exists(path)) return {};

  const SinkFile file = WEIR_TRY(open(path));
  if (file.mark_.inode != mark.inode || file.mark_.size <= mark.size) return {};
  if (file.mark_.size - mark.size > queued_bytes) {
    // Another program wrote to it, or the store is an older backup. Repeating rows is the lesser harm.
    return fail("'{}' has grown by more than was queued for it, so it is left as it is", path);
  }
  if (::ftruncate(file.file_.get(), static_cast<off_t>(mark.size)) != 0 || ::fsync(file.file_.get()) != 0) {
    return fail_on_file("truncate", path);
  }
  return {};
}

bool SinkFile::ends_mid_line() const {
  char last = '\n';
  return mark_.size > 0 && ::pread(file_.get(), &last, 1, static_cast<off_t>(mark_.size - 1)) == 1 &&
         last != '\n';
}

Result<> SinkFile::append(std::string_view bytes) {
  if (write_all(file_.get(), bytes) && ::fdatasync(file_.get()) == 0) {
    mark_.size += bytes.size();
    return {};
  }
  Failure failure = fail_on_file("write", path_);
  if (::ftruncate(file_.get(), static_cast<off_t>(mark_.size)) != 0) {
    log::error("{}; its last rows may be written again", fail_on_file("truncate", path_).value().message);
  }
  return failure;
}

}  // namespace weir::connectors
