# The module flopwise._core. In a build folder, python/ can be put on PYTHONPATH: it links to the package's sources.

file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(flopwise_python NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_link_libraries(flopwise_python PRIVATE flopwise_commands)
target_include_directories(flopwise_python PRIVATE ${PROJECT_SOURCE_DIR}/cli)
set(package ${CMAKE_CURRENT_BINARY_DIR}/flopwise)
set_target_properties(flopwise_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # With one symbol exported, nothing here can clash with the Eigen or the JSON library inside a framework.
  target_link_options(flopwise_python PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/binding/exports.map)
  # A RUNPATH would hide the interpreter's own RPATH. Conda's Python would then load the system's libstdc++ and OpenSSL
  # for this module, and a framework that is imported later would fail on them.
  target_link_options(flopwise_python PRIVATE LINKER:--disable-new-dtags)
endif()

if(SKBUILD)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # A conda environment or a framework may load an older libstdc++ than the compiler's.
    include(CheckLinkerFlag)
    check_linker_flag(CXX -static-libstdc++ FLOPWISE_HAVE_STATIC_LIBSTDCXX)
    foreach(target flopwise_python flopwise_cli)
      if(FLOPWISE_HAVE_STATIC_LIBSTDCXX)
        target_link_options(${target} PRIVATE -static-libstdc++)
        target_sources(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/older_glibc.cpp)
      endif()
    endforeach()
  endif()
  set_target_properties(flopwise_python flopwise_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS flopwise_python LIBRARY DESTINATION flopwise)
  install(TARGETS flopwise_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  return()
endif()

file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/src/flopwise src/flopwise/*)
list(REMOVE_ITEM entries __pycache__)
file(MAKE_DIRECTORY ${package})
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/src/flopwise/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

if(NOT FLOPWISE_BUILD_TESTS)
  return()
endif()
# A file whose framework is absent collects no test, which pytest reports with the status 5.
string(JOIN ":" import_path ${CMAKE_CURRENT_BINARY_DIR} ${FLOPWISE_PYTHON_PACKAGES})
set(environment PYTHONPATH=${import_path} FLOPWISE_COMMAND=$<TARGET_FILE:flopwise_cli> OMP_NUM_THREADS=1)
file(GLOB tests CONFIGURE_DEPENDS tests/test_*.py)
foreach(test IN LISTS tests)
  string(REGEX REPLACE "^.*/test_(.*)[.]py$" "python_\\1" name ${test})
  add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -m pytest -q ${test} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS python SKIP_RETURN_CODE 5 COST 40 ENVIRONMENT "${environment}")
endforeach()
