weir_library(access USES base mqtt PACKAGES libcrypto)
