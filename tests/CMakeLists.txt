find_package(GTest REQUIRED)
weir_add_folders(.)
