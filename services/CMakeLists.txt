find_package(absl CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(Protobuf REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)

pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)
find_package(fmt CONFIG REQUIRED)
find_package(SQLite3 REQUIRED)

add_compile_options(${FARSIDE_DEBUG_LINES})

# A target is one file to the compiler, and headers take most of its time. So the targets are few,
# and are cut by what they need of gRPC and by what tests link.

add_library(farside_services_common STATIC
  common/address.cpp common/event_loop.cpp common/files.cpp common/names.cpp common/outcome.cpp
  common/jobs.cpp common/ranks.cpp common/tables.cpp common/time.cpp common/variables.cpp
  diagnosis/report.cpp diagnosis/stacks.cpp
  auth/audit_log.cpp auth/grant.cpp auth/tls.cpp auth/token_authority.cpp auth/token_file.cpp auth/tokens.cpp
  metrics/metrics.cpp metrics/metrics_server.cpp metrics/totals.cpp
  daemon/log_writer.cpp diagnosis/diagnosis.cpp diagnosis/grouping.cpp slurm/slurm_step.cpp)
target_include_directories(farside_services_common PUBLIC .)
target_link_libraries(farside_services_common
  PUBLIC farside_host farside_protos absl::status absl::statusor absl::strings prometheus-cpp::core
  PRIVATE absl::time fmt::fmt PkgConfig::microhttpd OpenSSL::Crypto)

add_library(farside_rpc STATIC
  rpc/authenticator.cpp rpc/call_drain.cpp rpc/call_meter.cpp rpc/endpoints.cpp rpc/listener.cpp
  rpc/probation.cpp rpc/reflection_guard.cpp rpc/refusal_audit.cpp rpc/refuser.cpp
  rpc/server_certificates.cpp)
target_link_libraries(farside_rpc
  PUBLIC farside_services_common farside_protos_grpc
  PRIVATE absl::synchronization gRPC::grpc gRPC::grpc++_reflection)

add_library(farside_control_logic STATIC
  control/admin.cpp control/archive.cpp control/attempt.cpp control/attempt_views.cpp
  control/client_barriers.cpp control/control_metrics.cpp control/coordinator.cpp
  control/ended_job_totals.cpp control/exchanges.cpp control/exposure_registry.cpp control/groups.cpp
  control/history.cpp control/history_writer.cpp control/host_slots.cpp control/inspections.cpp
  control/database.cpp control/history_tables.cpp
  control/attempt_survival.cpp control/plan.cpp control/rank_barriers.cpp control/roster.cpp)
target_link_libraries(farside_control_logic PUBLIC farside_services_common PRIVATE SQLite::SQLite3)

add_library(farside_control STATIC
  control/admin_service.cpp control/admin_streams.cpp
  control/bootstrap_service.cpp control/local_call.cpp control/server.cpp)
target_link_libraries(farside_control PUBLIC farside_control_logic PRIVATE farside_rpc)

add_library(farside_agent STATIC
  agent/address_directory.cpp agent/agent_addresses.cpp
  agent/agent.cpp agent/agent_ending.cpp agent/agent_reports.cpp agent/barrier_aggregator.cpp
  agent/control_client.cpp agent/exposed_parts.cpp agent/group_calls.cpp agent/grpc_link.cpp
  agent/heartbeat_ring.cpp agent/local_ranks.cpp agent/page_reader.cpp agent/peer_port.cpp
  agent/rank_port.cpp agent/rank_series.cpp agent/searching_link.cpp agent/status_view.cpp
  agent/agent_survival.cpp agent/consensus.cpp agent/host_watch.cpp agent/membership.cpp
  agent/agent_recording.cpp agent/collector.cpp agent/origin.cpp agent/recorder.cpp
  agent/stack_request.cpp agent/trace_file.cpp agent/trace_format.cpp agent/trace_reader.cpp
  agent/rank_votes.cpp agent/state_port.cpp agent/survival.cpp)
target_link_libraries(farside_agent
  PUBLIC farside_services_common absl::flat_hash_map
  PRIVATE farside_rpc absl::synchronization)

add_library(farside_gateway STATIC
  gateway/admin_relay.cpp gateway/call.cpp gateway/control_connection.cpp gateway/counters.cpp
  gateway/directory.cpp gateway/gateway_service.cpp gateway/plan.cpp
  gateway/rank_connection_pool.cpp gateway/rank_requests.cpp gateway/selection.cpp
  gateway/server.cpp)
target_link_libraries(farside_gateway
  PUBLIC farside_services_common
  PRIVATE farside_protocol farside_rpc)

add_library(farside_launcher STATIC
  launcher/binding.cpp launcher/children.cpp launcher/line_merger.cpp launcher/output.cpp
  launcher/debugger.cpp launcher/programs.cpp launcher/reaper.cpp)
target_link_libraries(farside_launcher PUBLIC farside_agent PkgConfig::hwloc)

add_library(farside_bench STATIC
  bench/array_benchmarks.cpp bench/bench.cpp bench/core_benchmarks.cpp bench/stopwatch.cpp
  bench/team_benchmarks.cpp)
target_include_directories(farside_bench PRIVATE .)
target_link_libraries(farside_bench PRIVATE Farside::farside farside_base fmt::fmt)
# As a user's program is built, so that the inlined calls cost here what they cost there.
set_target_properties(farside_bench PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(farside_bench PRIVATE -fPIE)

add_library(farside_cli_formats STATIC cli/formats/npy.cpp cli/formats/slices.cpp)
target_link_libraries(farside_cli_formats PUBLIC farside_services_common)

add_executable(farside_cli
  bench/simulated_job.cpp slurm/squeue.cpp daemon/signals.cpp daemon/standing_service.cpp
  client/admin_client.cpp client/discovery_socket.cpp client/gateway_client.cpp
  launcher/child_gateway.cpp launcher/host_services.cpp launcher/interruption.cpp
  launcher/local_link.cpp launcher/own_limits.cpp launcher/run_job.cpp launcher/serve_spawned.cpp
  cli/arguments/inspecting.cpp cli/arguments/measuring.cpp cli/arguments/serving.cpp
  cli/arguments/tokens.cpp
  cli/jobs.cpp cli/job_text.cpp cli/stacks.cpp cli/status.cpp cli/upkeep.cpp cli/watch.cpp
  ../dataplane/compat/symbols.cpp
  cli/bench_bootstrap.cpp cli/doctor.cpp cli/main.cpp
  cli/memory_commands.cpp cli/output_file.cpp cli/printing.cpp cli/serve_control.cpp
  cli/serve_gateway.cpp cli/trace.cpp)
target_link_libraries(farside_cli PRIVATE
  farside_bench farside_cli_formats farside_control farside_crypto farside_gateway farside_launcher
  farside_rpc
  CLI11::CLI11 fmt::fmt gRPC::gpr PkgConfig::libdw spdlog::spdlog)
# gRPC's package lists libraries that it alone uses, and each one costs time at every start.
target_link_options(farside_cli PRIVATE LINKER:--as-needed)
set_target_properties(farside_cli PROPERTIES
  OUTPUT_NAME farside
  INSTALL_RPATH "$ORIGIN/${FARSIDE_BIN_TO_LIB}")
install(TARGETS farside_cli)

foreach(target farside_agent farside_cli farside_control farside_launcher farside_rpc)
  target_compile_options(${target} PRIVATE ${FARSIDE_LIGHT_OPTIMISATION})
endforeach()

add_subdirectory(clients/python)
