# Hidden visibility leaves the standard library's templates exported; a version script does not.
function(farside_export_only target script)
  cmake_path(ABSOLUTE_PATH script)
  target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

if(FARSIDE_SANITIZE)
  add_compile_options(-O1)
endif()

set(ucx_module_folder farside)
set(ucx_module_name ucx-${PROJECT_VERSION})

add_library(farside_base STATIC
  base/failure.cpp base/fd.cpp base/futex.cpp base/install_path.cpp base/mapping.cpp
  base/process.cpp base/rdma_ports.cpp base/resources.cpp base/service_thread.cpp base/settings.cpp
  base/socket.cpp base/text.cpp base/timer_fd.cpp)
target_include_directories(farside_base PUBLIC . include)
target_link_libraries(farside_base PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(farside_base PUBLIC FARSIDE_VERSION="${PROJECT_VERSION}")

# What a rank and its agent share.
add_library(farside_host STATIC
  bootstrap/agent_client.cpp bootstrap/agent_socket.cpp bootstrap/channel.cpp
  bootstrap/from_broadcast.cpp bootstrap/gathered.cpp bootstrap/launch_info.cpp
  bootstrap/rendezvous.cpp bootstrap/spawn.cpp telemetry/host_shared_state.cpp)
target_link_libraries(farside_host PUBLIC farside_base)
target_compile_definitions(farside_host PRIVATE FARSIDE_LIB_TO_BIN="${FARSIDE_LIB_TO_BIN}")

# What a rank and the gateway share: the protocol over TCP, and the kernels.
add_library(farside_protocol STATIC
  transport/tcp/connection.cpp transport/tcp/stream.cpp
  protocol/frame_writer.cpp protocol/op_queue.cpp protocol/peer.cpp
  kernels/dispatch.cpp kernels/kernels.cpp
  rma/applier.cpp rma/cursor.cpp rma/operations.cpp rma/stripe_guard.cpp rma/target.cpp
  exposure/client_connection.cpp)
target_link_libraries(farside_protocol PUBLIC farside_host)

# All the rest. It is a library of its own so that unit tests can reach what libfarside hides.
add_library(farside_core OBJECT
  telemetry/message_log.cpp
  topology/membership.cpp topology/placement.cpp
  transport/shm/inbox.cpp transport/shm/outbox.cpp
  transport/ucx/devices.cpp transport/ucx/loader.cpp
  progress/backoff.cpp progress/dispatcher.cpp progress/engine.cpp progress/helper_thread.cpp
  progress/network.cpp progress/progress_owner.cpp progress/remote_inbox.cpp
  am/am_sender.cpp am/call_table.cpp am/handler_lock.cpp am/packet_store.cpp am/tag_matcher.cpp
  coll/async_collectives.cpp coll/call_signature.cpp coll/collectives.cpp coll/data_movement.cpp
  coll/dissemination_barrier.cpp coll/node_steps.cpp coll/reducer.cpp coll/reductions.cpp
  coll/step_router.cpp
  memory/allocator.cpp memory/arena.cpp memory/segment_mapping.cpp memory/segment_table.cpp
  rma/layout_memory.cpp rma/mutex_queue.cpp rma/remote_memory.cpp
  team/attribute_table.cpp team/teams.cpp
  array/array_access.cpp array/distribution.cpp array/geometry.cpp
  exposure/client_listener.cpp exposure/exposures.cpp
  runtime/exit_recorder.cpp runtime/failure_policy.cpp runtime/handler_registry.cpp
  runtime/line_buffering.cpp runtime/runtime.cpp
  api/array_calls.cpp api/collective_calls.cpp api/core_status.cpp api/exposing_calls.cpp
  api/job_calls.cpp api/memory_calls.cpp api/message_calls.cpp api/tagged_calls.cpp
  api/team_calls.cpp api/waiting_calls.cpp)
target_link_libraries(farside_core PUBLIC farside_protocol)
target_compile_definitions(farside_core
  PRIVATE FARSIDE_UCX_MODULE="${ucx_module_folder}/${ucx_module_name}.so"
  PUBLIC $<$<STREQUAL:${FARSIDE_SANITIZE},thread>:FARSIDE_THREAD_SANITIZER>)

# Straight-line vectorising reads two fresh words with one load, which cannot be served from the
# store buffer and so waits for every earlier store to another core. And GCC's default bound on a
# file's growth leaves one-line functions on the fast paths as calls.
set(fast_path_options -fno-semantic-interposition -fno-tree-slp-vectorize
  $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=400>)
target_compile_options(farside_protocol PRIVATE ${fast_path_options})
target_compile_options(farside_core PRIVATE ${fast_path_options})
set_source_files_properties(kernels/kernels.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

add_library(farside SHARED)
add_library(Farside::farside ALIAS farside)
target_link_libraries(farside PRIVATE farside_core)
target_include_directories(farside INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(farside INTERFACE cxx_std_20)
set_target_properties(farside PROPERTIES VERSION 1.0.0 SOVERSION 1)
farside_export_only(farside exports.map)

# UCX's package file has no include guard.
if(NOT TARGET ucx::ucp)
  find_package(ucx CONFIG REQUIRED)
endif()
add_library(farside_ucx MODULE
  transport/ucx/connection.cpp transport/ucx/error_hooks.cpp transport/ucx/transport.cpp)
target_link_libraries(farside_ucx PRIVATE farside_base ucx::ucp ucx::ucs)
set_target_properties(farside_ucx PROPERTIES
  PREFIX "" OUTPUT_NAME ${ucx_module_name} INSTALL_RPATH_USE_LINK_PATH ON
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${ucx_module_folder})
add_dependencies(farside farside_ucx)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Farside)
write_basic_package_version_file(FarsideConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH pkgconfig_to_include
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(farside.pc.in farside.pc @ONLY)

install(TARGETS farside EXPORT Farside)
install(TARGETS farside_ucx DESTINATION ${CMAKE_INSTALL_LIBDIR}/${ucx_module_folder})
install(DIRECTORY include/farside TYPE INCLUDE)
install(EXPORT Farside NAMESPACE Farside:: DESTINATION ${package_folder})
install(FILES FarsideConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/FarsideConfigVersion.cmake
  DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/farside.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

add_subdirectory(compat)
