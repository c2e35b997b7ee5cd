weir_library(broker USES base mqtt store)
