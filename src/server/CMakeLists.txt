weir_library(server USES base mqtt access net connectors PACKAGES tomlplusplus)
