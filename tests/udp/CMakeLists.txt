weir_test(udp)
