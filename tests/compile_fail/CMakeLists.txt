# Each .cpp file holds a mistake, switched on by MISTAKE, and its cure. See check.sh.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME compile_fail_${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${source})
  set_tests_properties(compile_fail_${name} PROPERTIES LABELS compile_fail ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
endforeach()
