weir_library(broker USES base mqtt store access match schedule)
set_source_files_properties(system_topics.cpp PROPERTIES COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")
