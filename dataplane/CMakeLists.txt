# Hidden visibility leaves the standard library's templates exported; a version script does not.
function(farside_export_only target script)
  cmake_path(ABSOLUTE_PATH script)
  target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

if(FARSIDE_SANITIZE)
  add_compile_options(-O1)
endif()

# What libfarside loads on first need.
set(module_folder farside)
function(farside_add_module name)
  add_library(farside_${name}_module MODULE ${ARGN})
  set_target_properties(farside_${name}_module PROPERTIES
    PREFIX "" OUTPUT_NAME ${name}-${PROJECT_VERSION} INSTALL_RPATH_USE_LINK_PATH ON
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${module_folder})
  add_dependencies(farside farside_${name}_module)
  install(TARGETS farside_${name}_module DESTINATION ${CMAKE_INSTALL_LIBDIR}/${module_folder})
endfunction()

add_compile_options(${FARSIDE_DEBUG_LINES})

add_library(farside_base STATIC
  base/exit_delay.cpp base/failure.cpp base/fd.cpp base/futex.cpp base/install_path.cpp
  base/interfaces.cpp base/mapping.cpp base/npy_descr.cpp
  base/pinning.cpp base/process.cpp base/rdma_ports.cpp base/resources.cpp
  base/service_thread.cpp base/settings.cpp
  base/socket.cpp base/text.cpp base/timer_fd.cpp)
target_include_directories(farside_base PUBLIC . include)
target_link_libraries(farside_base PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(farside_base PUBLIC FARSIDE_VERSION="${PROJECT_VERSION}")

# What a rank and its agent share.
add_library(farside_host STATIC
  bootstrap/agent_client.cpp bootstrap/agent_socket.cpp bootstrap/channel.cpp
  bootstrap/gathered.cpp bootstrap/launch_info.cpp bootstrap/membership_log.cpp
  bootstrap/rendezvous.cpp bootstrap/spawn.cpp telemetry/host_shared_state.cpp
  topology/node_map.cpp topology/periodic_list.cpp topology/sequence.cpp)
target_link_libraries(farside_host PUBLIC farside_base)
target_compile_definitions(farside_host PRIVATE FARSIDE_LIB_TO_BIN="${FARSIDE_LIB_TO_BIN}")

# A program that has farside_protocol links this too, unless it loads it as libfarside does.
find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(gcrypt REQUIRED IMPORTED_TARGET GLOBAL libgcrypt)
add_library(farside_crypto OBJECT crypto/library.cpp crypto/ocb.cpp crypto/tls_handshake.cpp)
target_link_libraries(farside_crypto PUBLIC farside_base PRIVATE OpenSSL::SSL PkgConfig::gcrypt)

# What a rank and the gateway share: the protocol over TCP, and the kernels.
add_library(farside_protocol STATIC
  transport/wire_buffer.cpp transport/tcp/link.cpp transport/tcp/stream.cpp
  session/secure_link.cpp
  protocol/frame_writer.cpp protocol/op_queue.cpp protocol/peer.cpp
  kernels/dispatch.cpp kernels/kernels.cpp
  rma/applier.cpp rma/cursor.cpp rma/operations.cpp rma/stripe_guard.cpp rma/target.cpp
  exposure/client_connection.cpp)
target_link_libraries(farside_protocol PUBLIC farside_host)

# All the rest. It is a library of its own so that unit tests can reach what libfarside hides.
add_library(farside_core OBJECT
  bootstrap/from_broadcast.cpp telemetry/message_log.cpp
  topology/membership.cpp topology/placement.cpp
  transport/shm/inbox.cpp transport/shm/outbox.cpp
  transport/tcp/transport.cpp transport/ucx/loader.cpp
  session/acceptor.cpp session/connection_limit.cpp session/session.cpp session/session_table.cpp
  progress/backoff.cpp progress/dispatcher.cpp progress/engine.cpp progress/helper_thread.cpp
  progress/idle_polls.cpp progress/losses.cpp progress/network.cpp progress/progress_owner.cpp
  progress/remote_inbox.cpp
  am/am_sender.cpp am/call_table.cpp am/deferred_messages.cpp am/handler_lock.cpp
  am/large_messages.cpp am/packet_store.cpp am/tag_matcher.cpp
  coll/async_collectives.cpp coll/call_signature.cpp coll/collectives.cpp coll/data_movement.cpp
  coll/dissemination_barrier.cpp coll/node_steps.cpp coll/reducer.cpp coll/reductions.cpp
  coll/agreement.cpp coll/step_router.cpp coll/uneven.cpp
  memory/allocator.cpp memory/arena.cpp memory/registrations.cpp memory/segment_mapping.cpp
  memory/segment_table.cpp memory/slot_claims.cpp
  rma/layout_memory.cpp rma/mutex_queue.cpp rma/registered_access.cpp rma/remote_memory.cpp
  rma/robust_mutex.cpp team/attribute_table.cpp team/split.cpp team/teams.cpp
  array/array_access.cpp array/distribution.cpp array/geometry.cpp
  exposure/client_listener.cpp exposure/exposures.cpp
  runtime/exit_recorder.cpp runtime/failure_policy.cpp runtime/handler_registry.cpp
  runtime/line_buffering.cpp runtime/open_network.cpp runtime/runtime.cpp runtime/transports.cpp
  runtime/loss_monitor.cpp runtime/recovery.cpp api/recovery_calls.cpp
  api/array_calls.cpp api/collective_calls.cpp api/core_status.cpp api/exposing_calls.cpp
  api/job_calls.cpp api/memory_calls.cpp api/message_calls.cpp api/tagged_calls.cpp
  api/team_calls.cpp api/waiting_calls.cpp)
target_link_libraries(farside_core PUBLIC farside_protocol)
target_compile_definitions(farside_core
  PRIVATE FARSIDE_UCX_MODULE="${module_folder}/ucx-${PROJECT_VERSION}.so"
  PUBLIC $<$<STREQUAL:${FARSIDE_SANITIZE},thread>:FARSIDE_THREAD_SANITIZER>)

# Straight-line vectorising reads two fresh words with one load, which cannot be served from the
# store buffer and so waits for every earlier store to another core. And GCC's default bound on a
# file's growth leaves one-line functions on the fast paths as calls.
set(fast_path_options -fno-semantic-interposition -fno-tree-slp-vectorize
  $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=400>)
target_compile_options(farside_protocol PRIVATE ${fast_path_options})
target_compile_options(farside_core PRIVATE ${fast_path_options})
set_source_files_properties(kernels/kernels.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

add_library(farside SHARED
  api/dynamic_types.cpp crypto/loader.cpp
  checkpoint/blocks.cpp checkpoint/checkpoint.cpp checkpoint/file_format.cpp
  checkpoint/file_store.cpp checkpoint/memory_store.cpp
  c/collectives.cpp c/job.cpp c/memory.cpp c/messages.cpp c/recovery.cpp)
add_library(Farside::farside ALIAS farside)
target_link_libraries(farside PRIVATE farside_core)
target_compile_definitions(farside
  PRIVATE FARSIDE_CRYPTO_MODULE="${module_folder}/crypto-${PROJECT_VERSION}.so")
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
farside_add_module(ucx
  transport/ucx/context.cpp transport/ucx/endpoint.cpp transport/ucx/error_hooks.cpp
  transport/ucx/transport.cpp)
target_link_libraries(farside_ucx_module PRIVATE farside_base ucx::ucp ucx::ucs)

farside_add_module(crypto)
target_link_libraries(farside_crypto_module PRIVATE farside_crypto)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Farside)
write_basic_package_version_file(FarsideConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH pkgconfig_to_include
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(farside.pc.in farside.pc @ONLY)
configure_file(farside-c.pc.in farside-c.pc @ONLY)

install(TARGETS farside EXPORT Farside)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT Farside NAMESPACE Farside:: DESTINATION ${package_folder})
install(FILES FarsideConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/FarsideConfigVersion.cmake
  DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/farside.pc ${CMAKE_CURRENT_BINARY_DIR}/farside-c.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

add_subdirectory(compat)
# An interpreter cannot load a module that needs a sanitizer's runtime.
if(FARSIDE_PYTHON_RANKS OR (PROJECT_IS_TOP_LEVEL AND BUILD_TESTING AND NOT FARSIDE_SANITIZE))
  add_subdirectory(python)
endif()
