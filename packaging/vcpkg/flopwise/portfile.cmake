# Installs the headers of the checkout that holds this port: vcpkg install flopwise --overlay-ports=packaging/vcpkg
# vcpkg's binary cache knows only this folder. If the headers changed and the version did not, add --no-binarycaching.
#
# A feature only installs dependencies. The CMake package looks for them when a project asks for a component.

get_filename_component(SOURCE_PATH "${CURRENT_PORT_DIR}/../../.." ABSOLUTE)
if(NOT EXISTS "${SOURCE_PATH}/include/flopwise/flopwise.hpp")
  message(FATAL_ERROR "This port installs the checkout around it, so use it in place, from packaging/vcpkg")
endif()

set(VCPKG_BUILD_TYPE release) # header-only
vcpkg_cmake_configure(SOURCE_PATH "${SOURCE_PATH}"
                      OPTIONS -DFLOPWISE_BUILD_BENCH=OFF -DFLOPWISE_BUILD_CLI=OFF -DFLOPWISE_BUILD_COMPILED=OFF
                              -DFLOPWISE_BUILD_EXAMPLES=OFF -DFLOPWISE_BUILD_TESTS=OFF)
vcpkg_cmake_install()
vcpkg_cmake_config_fixup(CONFIG_PATH share/cmake/flopwise)

file(REMOVE_RECURSE "${CURRENT_PACKAGES_DIR}/share/doc")
file(INSTALL "${CURRENT_PORT_DIR}/usage" DESTINATION "${CURRENT_PACKAGES_DIR}/share/${PORT}")
vcpkg_install_copyright(FILE_LIST "${SOURCE_PATH}/LICENSE")
