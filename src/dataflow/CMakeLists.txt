weir_library(dataflow USES plan match)
