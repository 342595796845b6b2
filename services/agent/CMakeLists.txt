add_library(farside_agent STATIC
  agent.cpp agent_ending.cpp barrier_desk.cpp control_client.cpp event_loop.cpp grpc_link.cpp
  local_ranks.cpp rank_port.cpp status_view.cpp)
target_link_libraries(farside_agent
  PUBLIC farside_services_common
  PRIVATE farside_protos_grpc absl::synchronization)

add_subdirectory(launcher)
