weir_library(fabric USES base data format match mqtt access broker net PACKAGES libcrypto)
