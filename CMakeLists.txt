cmake_minimum_required(VERSION 3.25)
project(weir VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

option(WEIR_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
option(CMAKE_UNITY_BUILD "Compile each directory as one unit" ON)
set(WEIR_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

include(CTest)
include(GNUInstallDirs)
include(cmake/targets.cmake)

weir_add_folders(src)
if(EXISTS ${PROJECT_SOURCE_DIR}/bench/CMakeLists.txt)
  add_subdirectory(bench)
endif()
add_subdirectory(packaging)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
