weir_library(plan USES operators format mqtt)
