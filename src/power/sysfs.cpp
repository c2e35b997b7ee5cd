#include "power/sysfs.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <sstream>

#include "base/file.h"

namespace weir::power {

std::vector<std::string> numbered_entries(const std::string& folder, std::string_view prefix) {
  std::vector<std::string> names;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(prefix) && name.find_first_not_of("0123456789", prefix.size()) == std::string::npos)
      names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

Result<std::vector<std::int64_t>> read_numbers(const std::string& path) {
  std::istringstream text(WEIR_TRY(read_file(path)));
  std::vector<std::int64_t> numbers(std::istream_iterator<std::int64_t>(text), {});
  if (numbers.empty()) return fail("'{}' holds no number", path);
  return numbers;
}

Result<std::int64_t> read_number(const std::string& path) { return WEIR_TRY(read_numbers(path)).front(); }

Result<> write_number(const std::string& path, std::int64_t number) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
  if (!file || !write_all(file.get(), fmt::format("{}\n", number))) return fail_on_file("write", path);
  return {};
}

}  // namespace weir::power
