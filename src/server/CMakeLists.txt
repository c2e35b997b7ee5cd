weir_library(server USES base elastic placement power mqtt store broker access net connectors mesh dataflow cluster udp programs fabric PACKAGES tomlplusplus)
include(${PROJECT_SOURCE_DIR}/cmake/console.cmake)
