add_executable(matching_bench main.cpp)
target_link_libraries(matching_bench PRIVATE weir_match PkgConfig::match_packages)
