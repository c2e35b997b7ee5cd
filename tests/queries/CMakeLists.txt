weir_pytest_suites(queries)
