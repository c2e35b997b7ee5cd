weir_test(cluster)
