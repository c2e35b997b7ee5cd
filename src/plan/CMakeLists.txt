weir_library(plan USES operators custom format mqtt offload)
