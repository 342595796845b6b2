target_sources(conformance_ranks PRIVATE
  async_collectives.cpp attributes.cpp collectives.cpp tagged.cpp teams.cpp uneven.cpp)

add_executable(teams_ending ending.cpp)
target_link_libraries(teams_ending PRIVATE Farside::farside)

add_executable(teams_test jobs.cpp)
target_link_libraries(teams_test PRIVATE farside_test_support GTest::gmock_main)
target_compile_options(teams_test PRIVATE ${FARSIDE_LIGHT_OPTIMISATION})
target_compile_definitions(teams_test PRIVATE
  CONFORMANCE_RANKS="$<TARGET_FILE:conformance_ranks>" ENDING="$<TARGET_FILE:teams_ending>")
add_dependencies(teams_test conformance_ranks teams_ending)
gtest_discover_tests(teams_test DISCOVERY_MODE PRE_TEST)
