weir_test(connectors)
