farside_add_service_test(launch_test bad_input.cpp endings.cpp launcher.cpp service.cpp starting.cpp)
target_link_libraries(launch_test PRIVATE farside_rpc)
