#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <memory>

#include "base/file.h"
#include "cli/api_client.h"

namespace weir::cli {
namespace {

struct BackupOptions {
  std::string folder;
  ApiOptions api;
};

// A stream can end early and look complete. An SQLite file starts with its page size and count.
bool is_whole_store(const Descriptor& file) {
  std::array<unsigned char, 32> head{};
  if (::pread(file.get(), head.data(), head.size(), 0) != std::ssize(head)) return false;
  const auto number = [&](std::size_t at, std::size_t size) {
    off_t value = 0;
    for (std::size_t i = at; i < at + size; ++i) value = value << 8 | head[i];
    return value;
  };
  return ::lseek(file.get(), 0, SEEK_END) == number(16, 2) * number(28, 4);
}

Result<> download(const ApiClient& client, const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file) return fail_on_file("write", path);
  Result<> written;
  const auto save = [&](std::string_view bytes) {
    if (!write_all(file.get(), bytes)) written = fail_on_file("write", path);
    return written.has_value();
  };
  const ApiResponse response = WEIR_TRY(client.stream("GET", "/api/v1/backup", {}, {.on_bytes = save}));
  WEIR_TRY(written);
  if (!response.ok()) return Failure(response.error());
  if (!is_whole_store(file)) return fail("what the server at {} sent is not a whole store", client.url());
  if (::fsync(file.get()) != 0) return fail_on_file("write", path);
  return {};
}

// The copy gets its name only when it is whole.
Result<> back_up(const ApiClient& client, const std::string& folder) {
  const std::string path = folder + "/weir.db", partial = path + ".partial";
  if (::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) return fail_on_file("create", folder);
  if (file_exists(path)) return fail("'{}' holds a store already: back up into a new folder", folder);
  Result<> done = download(client, partial);
  if (done && ::rename(partial.c_str(), path.c_str()) != 0) done = fail_on_file("write", path);
  ::unlink(partial.c_str());
  WEIR_TRY(done);
  WEIR_TRY(sync_folder(folder));
  fmt::print(stderr, "Backed up. To restore, start a server with --data {}\n", folder);
  return {};
}

}  // namespace

Command backup_command() {
  const auto options = std::make_shared<BackupOptions>();
  std::vector<Option> flags = {
      {"folder", &options->folder, "A new folder, which then serves as a data folder", true}};
  options->api.add_to(flags);
  return {"backup", "Copy a running server's sessions, messages, rules and their state",
          "weir backup /backups/monday --data weir-data", std::move(flags), [options] {
            return with_api(options->api,
                            [&](const ApiClient& client) { return back_up(client, options->folder); });
          }};
}

}  // namespace weir::cli
