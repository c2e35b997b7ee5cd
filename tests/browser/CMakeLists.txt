weir_pytest_suites(browser browser)
