farside_add_service_test(failure_test
  access.cpp admin.cpp deaths.cpp exhaustion.cpp history.cpp outages.cpp why.cpp)
target_link_libraries(failure_test PRIVATE farside_protos)
