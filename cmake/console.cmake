# Builds the web console into weir_server, with the system's copy of dygraphs.
find_file(WEIR_DYGRAPHS dygraph.min.js PATHS /usr/share/javascript/dygraphs REQUIRED)
file(GLOB console_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/web/src/*)
list(APPEND console_files ${WEIR_DYGRAPHS})
set(console_assets ${PROJECT_BINARY_DIR}/generated/console_assets.cpp)
add_custom_command(
  OUTPUT ${console_assets}
  COMMAND ${CMAKE_COMMAND} -D OUTPUT=${console_assets} "-DFILES=${console_files}"
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${console_files} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  VERBATIM)
target_sources(weir_server PRIVATE ${console_assets})
set_source_files_properties(console/console_service.cpp PROPERTIES COMPILE_DEFINITIONS
                            WEIR_VERSION="${PROJECT_VERSION}")
