weir_test(data)
