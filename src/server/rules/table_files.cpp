#include "server/rules/table_files.h"

#include <sys/stat.h>

#include "format/file_reader.h"

namespace weir::server {
namespace {

std::string fingerprint(const dataflow::Flow& table) {
  std::string print;
  for (const plan::Source& source : table.plan().sources) {
    if (source.kind != plan::Source::Kind::File) continue;
    for (const std::string& path :
         format::files_matching(source.target).value_or(std::vector<std::string>{})) {
      struct stat file{};
      if (stat(path.c_str(), &file) != 0) continue;
      print += fmt::format("{} {} {} {}.{}\n", path, file.st_ino, file.st_size, file.st_ctim.tv_sec,
                           file.st_ctim.tv_nsec);
    }
  }
  return print;
}

}  // namespace

void TableFiles::update(const dataflow::Program& program) {
  std::map<std::string, Watched> before = std::exchange(watched_, {});
  const auto& objects = program.objects();
  for (auto entry = objects.lower_bound(dataflow::object_key(sql::ObjectKind::Table, ""));
       entry != objects.end(); ++entry) {
    const auto& [key, table] = *entry;
    if (!table.flow->reads(plan::Source::Kind::File)) continue;
    Watched& watched = watched_[key] = before[key];
    watched.flow = table.flow.get();
    if (std::exchange(watched.sql, table.sql) != table.sql)
      watched.loaded = watched.seen = fingerprint(*table.flow);
  }
}

std::vector<std::string> TableFiles::poll() {
  std::vector<std::string> changed;
  for (auto& [key, watched] : watched_) {
    const std::string now = fingerprint(*watched.flow);
    if (std::exchange(watched.seen, now) == now && std::exchange(watched.loaded, now) != now)
      changed.push_back(key);
  }
  return changed;
}

}  // namespace weir::server
