add_library(farside_services_common STATIC
  address.cpp metrics.cpp names.cpp outcome.cpp ranks.cpp time.cpp tokens.cpp)
target_include_directories(farside_services_common PUBLIC ..)
target_link_libraries(farside_services_common
  PUBLIC farside_host farside_protos absl::status absl::strings prometheus-cpp::core
  PRIVATE absl::time OpenSSL::Crypto prometheus-cpp::pull)
