if(NOT FARSIDE_EXAMPLES)
  return()
endif()

# The guide's samples, each as a block of one program.
set(guide ${PROJECT_SOURCE_DIR}/docs/programming.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${guide})
file(READ ${guide} text)
string(REGEX REPLACE "\n```cpp\n" "\n*/ {\n" text "${text}")
string(REGEX REPLACE "(\n\\*/ {\n[^`]*)\n```\n" "\\1\n} job.barrier(); /*\n" text "${text}")
file(CONFIGURE OUTPUT guide_samples.inc CONTENT "/* @text@ */" @ONLY)
add_executable(guide guide.cpp)
target_include_directories(guide PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(guide PRIVATE Farside::farside)

add_executable(examples_test examples_test.cpp)
target_link_libraries(examples_test PRIVATE farside_test_support GTest::gmock_main)
target_compile_options(examples_test PRIVATE ${FARSIDE_LIGHT_OPTIMISATION})
target_compile_definitions(examples_test PRIVATE
  BUILD_FOLDER="${PROJECT_BINARY_DIR}" DEMO_SCRIPT="${PROJECT_SOURCE_DIR}/examples/demo.sh")
add_dependencies(examples_test guide hello wordcount fock heat tasks)
gtest_discover_tests(examples_test DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
