weir_library(connectors USES base mqtt access store broker net plan PACKAGES libcurl)
