weir_test(mesh)
