weir_test(net)
