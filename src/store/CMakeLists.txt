weir_library(store USES base PACKAGES sqlite3 zlib)
