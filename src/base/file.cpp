#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace weir {

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

Failure fail_on_file(std::string_view action, std::string_view path) {
  return fail("cannot {} '{}': {}", action, path, std::generic_category().message(errno));
}

Result<std::string> read_file(const std::string& path, std::size_t max_bytes) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return fail_on_file("read", path);
  std::string content;
  std::array<char, 16384> block;
  while (true) {
    const ssize_t count = ::read(file.get(), block.data(), block.size());
    if (count == 0) return content;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return fail_on_file("read", path);
    content.append(block.data(), count);
    if (content.size() > max_bytes) return fail("'{}' is larger than the limit of {} bytes", path, max_bytes);
  }
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

Result<> replace_file(const std::string& path, std::string_view content, unsigned mode) {
  // Replace what a symbolic link points to, and keep the link.
  std::array<char, PATH_MAX> resolved;
  const std::string target = ::realpath(path.c_str(), resolved.data()) ? resolved.data() : path;
  std::string draft = target + ".XXXXXX";
  const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return fail_on_file("write", path);

  struct stat old{};
  const bool existed = ::stat(target.c_str(), &old) == 0;
  const bool replaced = (!existed || ::fchown(file.get(), old.st_uid, old.st_gid) == 0) &&
                        ::fchmod(file.get(), existed ? old.st_mode & 07777 : mode) == 0 &&
                        write_all(file.get(), content) && ::fsync(file.get()) == 0 &&
                        std::rename(draft.c_str(), target.c_str()) == 0;
  if (replaced) return sync_folder(folder_of(target));
  Failure failure = fail_on_file("write", path);
  ::unlink(draft.c_str());
  return failure;
}

Result<> sync_folder(const std::string& path) {
  const Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || ::fsync(folder.get()) != 0) return fail_on_file("sync the folder", path);
  return {};
}

bool file_exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

std::string folder_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

}  // namespace weir
