weir_library(server USES base mqtt access net PACKAGES tomlplusplus)
