weir_test(expr)
target_compile_definitions(expr_test PRIVATE TABLES="${CMAKE_CURRENT_SOURCE_DIR}/tables")
