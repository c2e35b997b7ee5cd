weir_test(placement)
