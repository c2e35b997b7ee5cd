#include "connectors/rotation.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <filesystem>

#include "base/file.h"

namespace weir::connectors {
namespace {

namespace fs = std::filesystem;

// These sort as their times do.
std::string stamp_of(Timestamp time) {
  const std::time_t seconds = time / kSecond;
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  char text[32];
  return fmt::format("{}.{:06}Z",
                     std::string_view(text, std::strftime(text, sizeof text, "%Y%m%dT%H%M%S", &parts)),
                     time % kSecond);
}

bool is_stamp(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c >= '0' && c <= '9'; }, '0');
  return text == "00000000T000000.000000Z";
}

std::string rotated_path(fs::path path, const std::string& stamp) {
  return path.replace_extension(stamp + path.extension().string());
}

// Oldest first.
Result<std::vector<std::string>> stamps_of_rotated(const fs::path& path) {
  const std::string before = path.stem().string() + ".";
  const std::string after = path.extension();
  std::vector<std::string> stamps;
  std::error_code error;
  for (fs::directory_iterator file(path.parent_path(), error), end; !error && file != end;
       file.increment(error)) {
    const std::string name = file->path().filename();
    if (!name.starts_with(before) || !name.ends_with(after)) continue;
    std::string stamp = name.substr(before.size(), name.size() - before.size() - after.size());
    if (is_stamp(stamp)) stamps.push_back(std::move(stamp));
  }
  if (error) return fail("cannot list '{}': {}", path.parent_path().string(), error.message());
  std::ranges::sort(stamps);
  return stamps;
}

}  // namespace

Result<> rotate_file(const std::string& path, Timestamp now) {
  while (file_exists(rotated_path(path, stamp_of(now)))) ++now;
  if (std::rename(path.c_str(), rotated_path(path, stamp_of(now)).c_str()) != 0)
    return fail_on_file("rotate", path);
  return {};
}

Result<> apply_retention(const std::string& path, const FileSinkOptions& options, Timestamp now) {
  if (options.keep_files == 0 && options.keep_for == 0) return {};
  const std::vector<std::string> stamps = WEIR_TRY(stamps_of_rotated(path));
  const std::string oldest_kept =
      options.keep_for > 0 && options.keep_for < now ? stamp_of(now - options.keep_for) : "";
  for (std::size_t i = 0; i < stamps.size(); ++i) {
    const bool too_many = options.keep_files > 0 && stamps.size() - i > options.keep_files;
    if (!too_many && stamps[i] >= oldest_kept) break;
    const std::string old = rotated_path(path, stamps[i]);
    if (::unlink(old.c_str()) != 0) return fail_on_file("delete", old);
  }
  return {};
}

}  // namespace weir::connectors
