weir_test(operators)
