weir_test(dataflow)
