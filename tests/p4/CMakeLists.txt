# These need p4c and BMv2 on PATH, which no distribution packages, and skip without them.
add_executable(p4_test switch_test.cpp software_switch.cpp)
target_compile_options(p4_test PRIVATE -O0)
target_include_directories(p4_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(p4_test PRIVATE weir_offload GTest::gmock_main)
add_test(NAME p4_switch COMMAND p4_test)
set_tests_properties(p4_switch PROPERTIES TIMEOUT 900 LABELS p4 SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")

weir_pytest_suites(p4)
set_tests_properties(p4_server PROPERTIES LABELS p4 SKIP_REGULAR_EXPRESSION "[0-9] skipped")
