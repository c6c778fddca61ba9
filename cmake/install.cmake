# Install rules, the single header, and CPack. All but the command and the compiled library is independent of the
# machine, hence share/.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/flopwise)

install(DIRECTORY include/flopwise TYPE INCLUDE)
install(TARGETS flopwise EXPORT flopwise-targets)
install(EXPORT flopwise-targets NAMESPACE flopwise:: DESTINATION ${package_dir})
write_basic_package_version_file(flopwise-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES cmake/flopwise-config.cmake cmake/flopwise-components.cmake
              ${PROJECT_BINARY_DIR}/flopwise-config-version.cmake DESTINATION ${package_dir})
install(FILES LICENSE TYPE DOC)
if(FLOPWISE_BUILD_COMPILED)
  get_target_property(eigen flopwise_eigen FLOPWISE_VARIANT)
  get_target_property(import flopwise_import FLOPWISE_VARIANT)
  file(WRITE ${PROJECT_BINARY_DIR}/flopwise-built-with.cmake
       "set(built_eigen \"${eigen}\")\nset(built_import \"${import}\")\n")
  install(FILES ${PROJECT_BINARY_DIR}/flopwise-built-with.cmake DESTINATION ${package_dir})
  install(TARGETS flopwise_compiled EXPORT flopwise-compiled)
  install(EXPORT flopwise-compiled NAMESPACE flopwise:: DESTINATION ${package_dir})
endif()
if(TARGET flopwise_cli)
  install(TARGETS flopwise_cli)
endif()

# A path relative to the .pc file stays right wherever the package is unpacked.
file(RELATIVE_PATH pkgconfig_to_headers ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/flopwise.pc.in flopwise.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/flopwise.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)

set(single_header ${PROJECT_BINARY_DIR}/single_include/flopwise/flopwise.hpp)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS include/*.hpp)
add_custom_command(OUTPUT ${single_header} DEPENDS ${headers} cmake/single-header.cmake VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=${single_header} -P ${PROJECT_SOURCE_DIR}/cmake/single-header.cmake)
add_custom_target(flopwise_single_header DEPENDS ${single_header})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_CONTACT "The flopwise authors")
  set(CPACK_PACKAGE_VENDOR "The flopwise authors")
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ${FLOPWISE_BUILD_CLI})
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libeigen3-dev, libprotozero-dev, nlohmann-json3-dev, libzip-dev, libhdf5-dev")
  string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS ", libflatbuffers-dev")
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/[.]git/" "^${PROJECT_SOURCE_DIR}/(build[^/]*|dist)/")
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
