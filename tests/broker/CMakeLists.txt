weir_test(broker)
