add_executable(conformance_ranks
  ranks/atomics.cpp ranks/barriers.cpp ranks/main.cpp ranks/progress.cpp ranks/raw_messages.cpp
  ranks/segments.cpp ranks/threads.cpp ranks/transfers.cpp ranks/typed_messages.cpp
  ranks/handler_operations.cpp ranks/non_blocking.cpp ranks/registered_memory.cpp ranks/wake_ups.cpp)
# The data plane's private headers give the protocol thresholds.
target_include_directories(conformance_ranks PRIVATE ${PROJECT_SOURCE_DIR}/dataplane)
target_link_libraries(conformance_ranks PRIVATE Farside::farside GTest::gmock Threads::Threads)
target_compile_options(conformance_ranks PRIVATE ${FARSIDE_LIGHT_OPTIMISATION})
# It has the loops over every byte.
set_source_files_properties(ranks/main.cpp PROPERTIES COMPILE_OPTIONS -O2)

add_executable(conformance_test layouts.cpp)
target_link_libraries(conformance_test PRIVATE farside_test_support GTest::gmock_main)
target_compile_definitions(conformance_test PRIVATE
  CONFORMANCE_RANKS="$<TARGET_FILE:conformance_ranks>")
add_dependencies(conformance_test conformance_ranks)
gtest_discover_tests(conformance_test DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

add_subdirectory(arrays)
add_subdirectory(teams)
