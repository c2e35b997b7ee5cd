weir_add_folders(.)
