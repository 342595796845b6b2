# None of this needs the services, so the sanitizers' builds of it are quick.
add_library(lone_rank OBJECT fabric.cpp lone_rank.cpp)
target_include_directories(lone_rank PUBLIC .)
target_link_libraries(lone_rank PUBLIC farside_core)
target_compile_options(lone_rank PRIVATE ${FARSIDE_LIGHT_OPTIMISATION})

add_executable(protocol_test
  client_test.cpp crypto_test.cpp flow_control_test.cpp framing_test.cpp
  op_queue_test.cpp progress_test.cpp receiver_test.cpp session_test.cpp untorn_test.cpp
  ${PROJECT_SOURCE_DIR}/services/gateway/selection.cpp)
target_include_directories(protocol_test PRIVATE ${PROJECT_SOURCE_DIR}/services)
find_package(OpenSSL REQUIRED)
target_link_libraries(protocol_test
  PRIVATE lone_rank farside_core farside_crypto GTest::gmock_main OpenSSL::Crypto)
target_compile_options(protocol_test PRIVATE ${FARSIDE_LIGHT_OPTIMISATION})
gtest_discover_tests(protocol_test DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
  PROPERTIES LABELS protocol TIMEOUT 120)
