weir_library(probe USES base data format net)
