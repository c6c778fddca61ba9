# Each .cpp file holds a mistake, switched on by MISTAKE, and its cure. See check.sh.
set(check bash ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${CMAKE_CURRENT_BINARY_DIR}/core.hpp)
set(common LABELS compile_fail ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})

add_test(NAME compile_fail_precompile COMMAND ${check})
set_tests_properties(compile_fail_precompile PROPERTIES ${common} FIXTURES_SETUP precompiled_core)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME compile_fail_${name} COMMAND ${check} ${source})
  set_tests_properties(compile_fail_${name} PROPERTIES ${common} FIXTURES_REQUIRED precompiled_core)
endforeach()
