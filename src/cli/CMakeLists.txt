file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(weir ${sources})
weir_unify(weir)
target_link_libraries(weir PRIVATE weir_base weir_format weir_probe weir_placement weir_server)
set_source_files_properties(main.cpp describe/manual_page.cpp
                            PROPERTIES COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")
set_target_properties(weir PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
pkg_check_modules(libedit REQUIRED QUIET IMPORTED_TARGET libedit)
target_link_libraries(weir PRIVATE PkgConfig::libedit)
add_custom_command(TARGET weir POST_BUILD WORKING_DIRECTORY ${PROJECT_BINARY_DIR} VERBATIM
                   COMMAND weir completion > weir.bash
                   COMMAND weir manual > weir.1
                   COMMAND gzip -9nf weir.1)
install(TARGETS weir)
