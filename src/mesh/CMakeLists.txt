weir_library(mesh USES base data store access broker PACKAGES libnats libcrypto)
