weir_library(placement USES base)
