weir_library(custom USES operators format)
