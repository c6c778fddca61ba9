cmake_minimum_required(VERSION 3.21)
project(use_flopwise CXX)

find_package(flopwise REQUIRED ${COMPONENTS})

add_executable(use_flopwise use_flopwise.cpp)
target_link_libraries(use_flopwise PRIVATE flopwise::flopwise)
target_compile_definitions(use_flopwise PRIVATE PACKAGE_VERSION="${flopwise_VERSION}")
foreach(component IN LISTS COMPONENTS)
  string(TOUPPER ${component} name)
  target_link_libraries(use_flopwise PRIVATE flopwise::${component})
  target_compile_definitions(use_flopwise PRIVATE WITH_${name})
endforeach()
