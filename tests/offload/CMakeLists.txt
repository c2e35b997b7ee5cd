weir_test(offload)
weir_pytest_suites(offload)
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS offload)
