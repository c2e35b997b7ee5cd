weir_library(offload USES base)
