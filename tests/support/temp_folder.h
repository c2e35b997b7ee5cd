#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/check.h"
#include "base/file.h"

namespace weir {

// A new folder that is removed, with all in it, at the end of the test.
class TempFolder {
 public:
  TempFolder() : path_(std::filesystem::canonical(std::filesystem::temp_directory_path()) / "weir-XXXXXX") {
    WEIR_CHECK(mkdtemp(path_.data()));
  }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

  // Returns the file's path.
  std::string write(std::string_view name, std::string_view content) const {
    WEIR_CHECK(replace_file(*this / name, content, 0644));
    return *this / name;
  }
  std::string read(std::string_view name) const { return read_file(*this / name).value_or("(missing)"); }

 private:
  std::string path_;
};

}  // namespace weir
