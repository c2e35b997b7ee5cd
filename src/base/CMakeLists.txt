find_package(fmt REQUIRED GLOBAL)
weir_library(base LINKS fmt::fmt Threads::Threads)
