weir_library(schedule USES base)
