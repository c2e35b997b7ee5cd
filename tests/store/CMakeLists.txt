weir_test(store)
