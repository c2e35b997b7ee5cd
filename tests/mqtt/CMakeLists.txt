weir_test(mqtt)
