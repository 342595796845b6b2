add_executable(puppet puppet.cpp)
target_link_libraries(puppet PRIVATE Farside::farside farside_host)
target_compile_options(puppet PRIVATE ${FARSIDE_LIGHT_OPTIMISATION})

add_library(farside_test_support STATIC hosts.cpp jobs.cpp network.cpp process.cpp temp_folder.cpp)
target_include_directories(farside_test_support PUBLIC ..)
target_link_libraries(farside_test_support PUBLIC farside_host)
target_compile_definitions(farside_test_support PRIVATE
  FARSIDE_BINARY="$<TARGET_FILE:farside_cli>" PUPPET_BINARY="$<TARGET_FILE:puppet>")
add_dependencies(farside_test_support farside_cli puppet)

# A test program without optimisation, which would take longer than its tests do.
function(farside_add_service_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE farside_test_support GTest::gmock_main)
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 180)
endfunction()

# Runs this folder's test_<name>.py, under the command that follows if one does. That skips it with
# the exit code 77, as run_suite.py does where every test skips.
function(farside_add_python_test label name)
  add_test(NAME ${label}.${name} COMMAND ${ARGN} ${FARSIDE_PYTHON} -B
                   ${PROJECT_SOURCE_DIR}/tests/support/run_suite.py test_${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(path ${PROJECT_BINARY_DIR}/python ${PROJECT_SOURCE_DIR}/tests/support
           ${PROJECT_SOURCE_DIR}/tests/gateway)
  list(JOIN path : path)
  set_tests_properties(${label}.${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77
    ENVIRONMENT "BUILD_FOLDER=${PROJECT_BINARY_DIR};PYTHONPATH=${path}")
endfunction()
