weir_library(format USES data PACKAGES zlib)
