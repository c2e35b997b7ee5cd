add_executable(fabric_bench main.cpp)
target_link_libraries(fabric_bench PRIVATE weir_fabric)
