add_executable(weir_sleeper main.cpp)
target_link_libraries(weir_sleeper PRIVATE weir_server)
set_target_properties(weir_sleeper PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
