weir_library(expr USES sql PACKAGES re2)
