#pragma once

#include <span>
#include <string_view>

namespace weir::server {

struct Asset {
  std::string_view name;
  std::string_view content;
};

// The files of web/ and the chart library, which cmake/embed.cmake turns into a source file.
std::span<const Asset> console_assets();

}  // namespace weir::server
