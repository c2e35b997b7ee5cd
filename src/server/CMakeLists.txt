weir_library(server USES base mqtt store broker access net connectors dataflow PACKAGES tomlplusplus)
