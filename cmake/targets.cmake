# One library per folder of src/, and one test program per folder of tests/.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# GCC 12 reports false -Wrestrict and -Wmaybe-uninitialized findings inside std::string and std::optional. It gives
# -Wsubobject-linkage for a source file that is part of a unit, which it takes for a header.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
                    "$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-maybe-uninitialized;-Wno-subobject-linkage>")
if(WEIR_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
if(WEIR_SANITIZE)
  add_compile_options(-fsanitize=${WEIR_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${WEIR_SANITIZE})
endif()

# Compilers and clang-tidy spend most of their time on headers, so they take each directory as one unit. A name that
# is private to a file must therefore be unique in its directory.
function(weir_unify target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(RELATIVE_PATH directory OUTPUT_VARIABLE group)
    string(MAKE_C_IDENTIFIER "in_${group}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Seconds that a test may take.
if(WEIR_SANITIZE)
  set(WEIR_TEST_TIMEOUT 2400)
else()
  set(WEIR_TEST_TIMEOUT 900)
endif()

function(weir_add_folders parent)
  file(GLOB lists CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${parent}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# weir_library(NAME [USES folder...] [LINKS target...] [PACKAGES pkg-config-name...])
function(weir_library name)
  cmake_parse_arguments(ARG "" "" "USES;LINKS;PACKAGES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(weir_${name} STATIC ${sources})
  weir_unify(weir_${name})
  target_include_directories(weir_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  list(TRANSFORM ARG_USES PREPEND weir_)
  target_link_libraries(weir_${name} PUBLIC ${ARG_USES} ${ARG_LINKS})
  if(ARG_PACKAGES)
    pkg_check_modules(${name}_packages REQUIRED QUIET IMPORTED_TARGET GLOBAL ${ARG_PACKAGES})
    target_link_libraries(weir_${name} PRIVATE PkgConfig::${name}_packages)
  endif()
endfunction()

# weir_test(NAME [LINKS target...]) links only the folder under test, so an upward call fails to link.
function(weir_test name)
  cmake_parse_arguments(ARG "" "" "LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  weir_unify(${name}_test)
  target_compile_options(${name}_test PRIVATE -O0)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE weir_${name} ${ARG_LINKS} GTest::gmock_main)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT ${WEIR_TEST_TIMEOUT} LABELS unit)
endfunction()

# weir_pytest_suites(PREFIX [LABEL...]) makes a test of each test_*.py in the folder, run against the built program.
function(weir_pytest_suites prefix)
  set(labels e2e ${ARGN})
  # Debian's own interpreter is the one that sees python3-paho-mqtt and python3-pytest.
  find_program(WEIR_PYTHON python3 HINTS /usr/bin REQUIRED)
  file(GLOB suites CONFIGURE_DEPENDS test_*.py)
  foreach(suite IN LISTS suites)
    get_filename_component(name ${suite} NAME_WE)
    string(REGEX REPLACE "^test_" "${prefix}_" name ${name})
    add_test(NAME ${name} COMMAND ${WEIR_PYTHON} -B -m pytest -q ${suite})
    set_tests_properties(${name} PROPERTIES TIMEOUT ${WEIR_TEST_TIMEOUT} LABELS "${labels}"
                                            ENVIRONMENT WEIR=$<TARGET_FILE:weir>)
  endforeach()
endfunction()
