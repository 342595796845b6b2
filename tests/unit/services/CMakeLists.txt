farside_add_service_test(services_test
  admin_test.cpp audit_test.cpp recording_test.cpp consensus_test.cpp coordinator_test.cpp diagnosis_test.cpp history_test.cpp
  launcher_test.cpp metrics_test.cpp parsers_test.cpp recovery_test.cpp slurm_step_test.cpp tokens_test.cpp)
target_link_libraries(services_test PRIVATE farside_agent farside_control_logic farside_launcher)
find_package(SQLite3 REQUIRED)
target_link_libraries(services_test PRIVATE SQLite::SQLite3)
