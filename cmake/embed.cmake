# cmake -D OUTPUT=assets.cpp -D FILES=a;b -P embed.cmake: writes console_assets(), each file under its own name.
set(entries "")
foreach(path IN LISTS FILES)
  get_filename_component(name ${path} NAME)
  file(READ ${path} hex HEX)
  string(LENGTH "${hex}" digits)
  math(EXPR size "${digits} / 2")
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND entries "      {\"${name}\", {\"${escaped}\", ${size}}},\n")
endforeach()
file(WRITE ${OUTPUT} "// NOLINTBEGIN
#include \"server/console/assets.h\"

std::span<const weir::server::Asset> weir::server::console_assets() {
  static constexpr Asset kAssets[] = {
${entries}  };
  return kAssets;
}
// NOLINTEND
")
