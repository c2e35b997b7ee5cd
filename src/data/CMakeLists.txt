weir_library(data USES base)
