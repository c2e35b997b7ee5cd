weir_library(mesh USES base data mqtt store access broker PACKAGES libnats libcrypto)
