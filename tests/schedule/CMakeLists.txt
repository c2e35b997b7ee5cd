weir_test(schedule)
