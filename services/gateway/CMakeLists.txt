add_library(farside_gateway STATIC
  admin_relay.cpp call.cpp control_line.cpp directory.cpp gateway_service.cpp plan.cpp rank_lines.cpp
  selection.cpp server.cpp tally.cpp)
target_link_libraries(farside_gateway
  PUBLIC farside_services_common
  PRIVATE farside_guest farside_rpc)
