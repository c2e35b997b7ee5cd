weir_library(sql USES data)
