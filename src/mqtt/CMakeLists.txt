weir_library(mqtt USES base)
