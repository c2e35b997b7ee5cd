weir_library(udp USES dataflow net offload)
