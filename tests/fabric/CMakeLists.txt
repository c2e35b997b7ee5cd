weir_test(fabric)
set_tests_properties(fabric PROPERTIES LABELS "unit;fabric")
weir_pytest_suites(fabric)
set_tests_properties(fabric_controller fabric_switches PROPERTIES LABELS "e2e;fabric")
