weir_library(broker USES base mqtt store access match schedule PACKAGES absl_flat_hash_map)
set_source_files_properties(system_topics.cpp PROPERTIES COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")
