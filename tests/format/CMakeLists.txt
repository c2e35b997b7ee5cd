weir_test(format LINKS csv z)
