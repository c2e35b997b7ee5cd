weir_library(power USES base)
