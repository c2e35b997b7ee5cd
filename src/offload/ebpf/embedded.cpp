#include "offload/ebpf/embedded.h"

asm(".pushsection .rodata\n"
    ".balign 8\n"
    "weir_program_begin: .incbin \"" WEIR_BPF_OBJECT
    "\"\n"
    "weir_program_end:\n"
    ".popsection");

extern "C" __attribute__((visibility("hidden"))) const char weir_program_begin[], weir_program_end[];

namespace weir::offload {

std::string_view embedded_program() { return {weir_program_begin, weir_program_end}; }

}  // namespace weir::offload
