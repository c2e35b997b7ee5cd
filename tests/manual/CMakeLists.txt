weir_pytest_suites(manual)
