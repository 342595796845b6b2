pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)

add_library(farside_services_common STATIC
  address.cpp diagnosis.cpp files.cpp grant.cpp log_writer.cpp metrics.cpp metrics_server.cpp
  names.cpp outcome.cpp ranks.cpp slurm_step.cpp time.cpp tls.cpp token_file.cpp tokens.cpp
  totals.cpp variables.cpp)
target_include_directories(farside_services_common PUBLIC ..)
target_link_libraries(farside_services_common
  PUBLIC farside_host farside_protos absl::status absl::statusor absl::strings prometheus-cpp::core
  PRIVATE absl::time PkgConfig::microhttpd OpenSSL::Crypto)

add_library(farside_rpc STATIC rpc/call_meter.cpp rpc/endpoints.cpp rpc/gate.cpp rpc/listener.cpp)
target_link_libraries(farside_rpc
  PUBLIC farside_services_common farside_protos_grpc
  PRIVATE gRPC::grpc++_reflection)
