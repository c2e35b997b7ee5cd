weir_library(expr USES sql PACKAGES re2)

# SQL gives lists, text and JSON functions of the same name.
file(GLOB function_sources functions/*.cpp)
set_source_files_properties(${function_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
