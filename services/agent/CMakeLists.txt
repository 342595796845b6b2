add_library(farside_agent STATIC
  agent.cpp agent_ending.cpp agent_reports.cpp barrier_desk.cpp control_client.cpp event_loop.cpp
  exposure_book.cpp group_book.cpp grpc_link.cpp local_ranks.cpp page_reader.cpp peer_port.cpp
  rank_port.cpp ring.cpp searching_link.cpp status_view.cpp)
target_link_libraries(farside_agent
  PUBLIC farside_services_common
  PRIVATE farside_rpc absl::synchronization)

add_subdirectory(launcher)
