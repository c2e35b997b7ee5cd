weir_library(cluster USES dataflow mesh PACKAGES libzstd)
