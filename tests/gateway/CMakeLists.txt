add_executable(exhibit exhibit.cpp)
target_link_libraries(exhibit PRIVATE Farside::farside)

add_executable(failing_disk failing_disk.cpp)

add_executable(untorn_test untorn_test.cpp ${PROJECT_SOURCE_DIR}/dataplane/guest/port.cpp
                           ${PROJECT_SOURCE_DIR}/services/gateway/selection.cpp)
target_include_directories(untorn_test PRIVATE ${PROJECT_SOURCE_DIR}/services)
target_link_libraries(untorn_test PRIVATE farside_guest GTest::gtest_main)
target_compile_options(untorn_test PRIVATE ${FARSIDE_LIGHT_OPTIMISATION})
gtest_discover_tests(untorn_test DISCOVERY_MODE PRE_TEST)

foreach(name access cli files gasnet harm heat numpy transfers)
  farside_add_python_test(gateway ${name})
endforeach()
