#pragma once

#include <string_view>

namespace weir::offload {

// program/data_path.bpf.c, compiled.
std::string_view embedded_program();

}  // namespace weir::offload
