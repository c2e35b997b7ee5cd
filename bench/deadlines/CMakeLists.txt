add_executable(deadlines_bench main.cpp rig.cpp)
target_include_directories(deadlines_bench PRIVATE ..)
target_link_libraries(deadlines_bench PRIVATE weir_broker)
