# What worked with release 0.1.0 (commit 66fe1dd) must still work. The folder 0.1.0 is a frozen copy, so that these
# tests need no Git history. freeze.py wrote it from that commit. Never edit it to make a test pass.
#   examples/, manual/   its programs, and the output that its manual states
#   names.txt            its public headers, and their names
#   devices/             a device file of each method, and what its command predicted from them
set(release ${CMAKE_CURRENT_SOURCE_DIR}/0.1.0)

if(TARGET flopwise_cli)
  add_test(NAME released_devices
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/devices.sh check $<TARGET_FILE:flopwise_cli> ${release})
  set_tests_properties(released_devices PROPERTIES LABELS unit)
endif()

# The rest is too slow for ./dev test, so nothing is built until a test with the label `compatibility` runs.
set(dependencies $<TARGET_PROPERTY:flopwise_program,INTERFACE_INCLUDE_DIRECTORIES>)
add_test(NAME released_names
         COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/names.py check ${PROJECT_SOURCE_DIR}/include ${release}/names.txt
                 "-I$<JOIN:${dependencies},$<COMMA>-I>")
set_tests_properties(released_names PROPERTIES LABELS compatibility SKIP_RETURN_CODE 77)

# The programs are a project of their own, so that Clang can build them: it takes a third less time than GCC.
find_program(FLOPWISE_CLANG clang++)
set(compiler $<IF:$<BOOL:${FLOPWISE_CLANG}>,${FLOPWISE_CLANG},${CMAKE_CXX_COMPILER}>)
add_test(NAME released_programs
         COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/programs programs
                 --build-generator ${CMAKE_GENERATOR} --build-noclean
                 --build-options -DCMAKE_CXX_COMPILER=${compiler} -DRELEASE=${release}
                                 -DCOMPILED_LIBRARY=$<TARGET_FILE:flopwise_compiled>
                 --test-command ${CMAKE_CTEST_COMMAND} --output-on-failure --no-tests=error)
set_tests_properties(released_programs PROPERTIES LABELS compatibility COST 100)
