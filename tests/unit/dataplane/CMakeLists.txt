add_executable(dataplane_test
  channel_test.cpp cursor_test.cpp distribution_test.cpp kernels_test.cpp resources_test.cpp
  settings_test.cpp slot_claims_test.cpp symbols_test.cpp topology_test.cpp
  ${PROJECT_SOURCE_DIR}/dataplane/compat/symbols.cpp)
target_link_libraries(dataplane_test
  PRIVATE farside_core farside_crypto farside_test_support GTest::gmock_main PkgConfig::libdw)
# The kernels are compared bit for bit with a reference that must not fuse operations either.
target_compile_options(dataplane_test PRIVATE ${FARSIDE_LIGHT_OPTIMISATION} -ffp-contract=off -Wno-psabi)
gtest_discover_tests(dataplane_test DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

if(FARSIDE_SANITIZE)
  return()
endif()

# The shared-memory transport is compiled again, so that ThreadSanitizer sees inside it.
set(shm ${PROJECT_SOURCE_DIR}/dataplane/transport/shm)
add_executable(shm_race_test shm_race_test.cpp ${shm}/inbox.cpp ${shm}/outbox.cpp)
target_link_libraries(shm_race_test PRIVATE farside_base GTest::gtest_main)
target_compile_options(shm_race_test PRIVATE -O1 -g1 -fsanitize=thread)
target_link_options(shm_race_test PRIVATE -fsanitize=thread)

# Before gcc 14, ThreadSanitizer cannot start where the kernel randomises addresses by over 28 bits.
execute_process(COMMAND setarch -R true RESULT_VARIABLE setarch_result ERROR_QUIET)
if(setarch_result EQUAL 0)
  set(fixed_addresses setarch -R)
endif()
add_test(NAME SharedMemory.UnderThreadSanitizer
  COMMAND ${fixed_addresses} $<TARGET_FILE:shm_race_test>)
set_tests_properties(SharedMemory.UnderThreadSanitizer PROPERTIES
  ENVIRONMENT TSAN_OPTIONS=halt_on_error=1 TIMEOUT 120)
