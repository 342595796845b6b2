find_package(rapidcheck REQUIRED)

target_sources(conformance_ranks PRIVATE
  arrays.cpp awkward_targets.cpp contention.cpp layout_transfers.cpp mutexes.cpp property.cpp)
target_link_libraries(conformance_ranks PRIVATE rapidcheck)
# The reference returns complex floats in structs, on which gcc notes an ABI change of 2009.
target_compile_options(conformance_ranks PRIVATE -Wno-psabi)

add_executable(contention_test two_by_two.cpp)
target_link_libraries(contention_test PRIVATE farside_test_support GTest::gtest_main)
target_compile_options(contention_test PRIVATE ${FARSIDE_LIGHT_OPTIMISATION})
target_compile_definitions(contention_test PRIVATE
  CONFORMANCE_RANKS="$<TARGET_FILE:conformance_ranks>")
add_dependencies(contention_test conformance_ranks)
gtest_discover_tests(contention_test DISCOVERY_MODE PRE_TEST)
