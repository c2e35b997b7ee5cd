weir_test(server)
