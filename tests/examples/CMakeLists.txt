if(NOT FARSIDE_EXAMPLES)
  return()
endif()

add_executable(examples_test examples_test.cpp)
target_link_libraries(examples_test PRIVATE farside_test_support GTest::gmock_main)
target_compile_options(examples_test PRIVATE -O1)
target_compile_definitions(examples_test PRIVATE
  BUILD_FOLDER="${PROJECT_BINARY_DIR}" DEMO_SCRIPT="${PROJECT_SOURCE_DIR}/examples/demo.sh")
add_dependencies(examples_test hello wordcount fock heat tasks)
gtest_discover_tests(examples_test DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
