add_executable(mqtt_load connection.cpp flags.cpp load.cpp main.cpp)
target_link_libraries(mqtt_load PRIVATE weir_mqtt)
set_target_properties(mqtt_load PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
