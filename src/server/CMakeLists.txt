weir_library(server USES base mqtt store broker access net connectors PACKAGES tomlplusplus)
