weir_library(elastic USES base)
