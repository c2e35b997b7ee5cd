find_program(WEIR_PYTHON python3 HINTS /usr/bin REQUIRED)

file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite IN LISTS suites)
  get_filename_component(name ${suite} NAME_WE)
  string(REGEX REPLACE "^test_" "queries_" name ${name})
  add_test(NAME ${name} COMMAND ${WEIR_PYTHON} -B -m pytest -q ${suite})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 LABELS e2e ENVIRONMENT WEIR=$<TARGET_FILE:weir>)
endforeach()
