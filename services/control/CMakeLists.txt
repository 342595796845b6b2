add_library(farside_control_logic STATIC
  attempt.cpp client_barriers.cpp control_metrics.cpp coordinator.cpp exchanges.cpp
  rank_barriers.cpp roster.cpp)
target_link_libraries(farside_control_logic PUBLIC farside_services_common)

add_library(farside_control STATIC gate.cpp server.cpp)
target_link_libraries(farside_control
  PUBLIC farside_control_logic
  PRIVATE farside_protos_grpc gRPC::grpc++_reflection)
