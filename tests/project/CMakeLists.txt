# Tests of the project as a whole: how it is consumed, how its headers hang together, and where they compile.

# add_script_test(<name> <label> <script> [arguments]). A script that lacks a tool exits with 77.
function(add_script_test name label script)
  add_test(NAME ${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set(environment CXX=${CMAKE_CXX_COMPILER} CMAKE=${CMAKE_COMMAND} CPACK=${CMAKE_CPACK_COMMAND}
                  VERSION=${PROJECT_VERSION})
  set_tests_properties(${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77 COST 50 ENVIRONMENT "${environment}")
endfunction()

add_script_test(layering structure layering.sh)

# The rest is too slow for ./dev test, or in need of other compilers. .ci/run runs it.
foreach(way package install subdirectory fetch_content fetch_compiled pkg_config include_path single_header)
  add_script_test(consumer_${way} consumers consume.sh ${way})
endforeach()
if(TARGET flopwise_cli)
  add_script_test(consumer_command consumers consume.sh command ${CMAKE_BINARY_DIR})
endif()
if(TARGET flopwise_python)
  # With this build's flags, ccache has the library's objects.
  string(TOUPPER ${CMAKE_BUILD_TYPE} type)
  add_script_test(consumer_pip consumers wheel.sh ${Python_EXECUTABLE} -Ccmake.build-type=${CMAKE_BUILD_TYPE}
                  "-Ccmake.define.CMAKE_CXX_FLAGS_${type}=${CMAKE_CXX_FLAGS_${type}}"
                  -Ccmake.define.FLOPWISE_WERROR=${FLOPWISE_WERROR} -Cinstall.strip=true)
endif()
add_script_test(consumer_conan consumers conan.sh)
add_script_test(consumer_vcpkg consumers vcpkg.sh)
if(FLOPWISE_BUILD_COMPILED)
  add_script_test(consumer_installed_compiled consumers consume.sh installed_compiled ${CMAKE_BINARY_DIR})
endif()

set(eigen_flags "-isystem$<JOIN:$<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>,$<COMMA>-isystem>")
foreach(setting bare_metal board no_exceptions crowded optimised two_files cxx23 openmp cuda)
  add_script_test(core_${setting} toolchains hostile.sh ${setting} ${eigen_flags})
endforeach()
foreach(toolchain gcc clang mingw)
  add_script_test(toolchain_${toolchain} toolchains toolchain.sh ${toolchain})
endforeach()
# It compiles for minutes, so it runs only when asked for.
option(FLOPWISE_TEST_WINE "Add the test wine, which runs the importers for Windows" OFF)
if(FLOPWISE_TEST_WINE AND TARGET flopwise_cli)
  add_script_test(wine toolchains wine.sh $<TARGET_FILE:flopwise_cli> ${FLOPWISE_REFERENCE_DIR})
endif()
if(TARGET flopwise_libtorch)
  set(torch_flags "$<JOIN:$<TARGET_PROPERTY:flopwise_libtorch,INTERFACE_COMPILE_OPTIONS>,$<COMMA>>")
endif()
add_test(NAME headers_alone COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/headers.py ${eigen_flags} ${torch_flags})
set_tests_properties(headers_alone PROPERTIES LABELS toolchains SKIP_RETURN_CODE 77 RUN_SERIAL ON)
