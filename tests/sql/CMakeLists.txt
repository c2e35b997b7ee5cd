weir_test(sql)
target_compile_definitions(sql_test PRIVATE TABLES="${CMAKE_CURRENT_SOURCE_DIR}")
