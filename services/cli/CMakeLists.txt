find_package(fmt CONFIG REQUIRED)

add_library(farside_cli_formats STATIC npy.cpp slices.cpp)
target_link_libraries(farside_cli_formats PUBLIC farside_services_common)

add_executable(farside_cli
  arguments/inspecting.cpp arguments/measuring.cpp arguments/serving.cpp
  admin_client.cpp admin_commands.cpp beacon.cpp bench_bootstrap.cpp child_gateway.cpp doctor.cpp
  gateway_client.cpp host_services.cpp interruption.cpp main.cpp memory_commands.cpp
  output_file.cpp own_limits.cpp printing.cpp run_job.cpp serve_control.cpp serve_gateway.cpp
  serve_spawned.cpp signals.cpp simulated_job.cpp squeue.cpp standing_service.cpp trace.cpp)
target_link_libraries(farside_cli PRIVATE
  farside_bench farside_cli_formats farside_control farside_gateway farside_launcher farside_rpc
  CLI11::CLI11 fmt::fmt gRPC::gpr spdlog::spdlog)
# gRPC's package lists libraries that it alone uses, and each one costs time at every start.
target_link_options(farside_cli PRIVATE LINKER:--as-needed)
set_target_properties(farside_cli PROPERTIES
  OUTPUT_NAME farside
  INSTALL_RPATH "$ORIGIN/${FARSIDE_BIN_TO_LIB}")
install(TARGETS farside_cli)
