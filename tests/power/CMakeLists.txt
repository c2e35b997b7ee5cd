weir_test(power)
