weir_test(elastic)
