weir_library(programs USES custom LINKS ${CMAKE_DL_LIBS})
target_include_directories(weir_programs PRIVATE ${PROJECT_SOURCE_DIR}/include)
