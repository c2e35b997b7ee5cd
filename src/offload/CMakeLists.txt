weir_library(offload USES base PACKAGES libbpf)

# The eBPF program is compiled here and embedded, so that a user needs no compiler.
find_program(WEIR_BPF_COMPILER NAMES clang-19 clang REQUIRED)
set(program ${CMAKE_CURRENT_BINARY_DIR}/data_path.bpf.o)
file(GLOB program_headers ebpf/program/*.h)
add_custom_command(
  OUTPUT ${program}
  COMMAND ${WEIR_BPF_COMPILER} -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -fno-strict-aliasing
          $<$<BOOL:${WEIR_WARNINGS_AS_ERRORS}>:-Werror> -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.
          -I/usr/include/${CMAKE_LIBRARY_ARCHITECTURE} -c ${CMAKE_CURRENT_SOURCE_DIR}/ebpf/program/data_path.bpf.c
          -o ${program}
  DEPENDS ebpf/program/data_path.bpf.c ${program_headers}
  COMMAND_EXPAND_LISTS)
target_sources(weir_offload PRIVATE ${program})
set_source_files_properties(${program} PROPERTIES HEADER_FILE_ONLY ON EXTERNAL_OBJECT OFF)
set_source_files_properties(ebpf/embedded.cpp PROPERTIES OBJECT_DEPENDS ${program}
                            COMPILE_DEFINITIONS WEIR_BPF_OBJECT="${program}")
