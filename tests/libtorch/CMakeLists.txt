if(NOT TARGET flopwise_libtorch)
  flopwise_skip_without_libtorch(libtorch unit)
  return()
endif()

flopwise_add_program(test_libtorch libtorch_test.cpp)
target_link_libraries(test_libtorch PRIVATE flopwise_libtorch GTest::gmock GTest::gtest_main)
add_unit_test(libtorch)
