weir_test(access)
