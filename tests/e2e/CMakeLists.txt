weir_pytest_suites(e2e)
