find_package(SQLite3 REQUIRED)

add_library(farside_control_logic STATIC
  admin.cpp archive.cpp attempt.cpp attempt_views.cpp catalogue.cpp client_barriers.cpp
  control_metrics.cpp coordinator.cpp exchanges.cpp groups.cpp history.cpp history_writer.cpp
  inspections.cpp ledger.cpp plan.cpp rank_barriers.cpp roster.cpp seating.cpp)
target_link_libraries(farside_control_logic PUBLIC farside_services_common PRIVATE SQLite::SQLite3)

add_library(farside_control STATIC admin_service.cpp bootstrap_service.cpp server.cpp)
target_link_libraries(farside_control PUBLIC farside_control_logic PRIVATE farside_rpc)
