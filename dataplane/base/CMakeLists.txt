add_library(farside_base STATIC
  failure.cpp fd.cpp futex.cpp install_path.cpp mapping.cpp rdma_ports.cpp resources.cpp
  service_thread.cpp settings.cpp text.cpp timer.cpp)
target_include_directories(farside_base PUBLIC .. ../include)
target_link_libraries(farside_base PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(farside_base PUBLIC FARSIDE_VERSION="${PROJECT_VERSION}")
