# Hidden visibility leaves the standard library's templates exported; a version script does not.
function(farside_export_only target script)
  cmake_path(ABSOLUTE_PATH script)
  target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

if(FARSIDE_SANITIZE)
  add_compile_options(-O1)
endif()

add_subdirectory(base)
add_subdirectory(host)

set(ucx_module_folder farside)
set(ucx_module_name ucx-${PROJECT_VERSION})

# What a rank and a guest both move data with.
add_library(farside_blocks STATIC 
  messaging/session.cpp rma/applier.cpp rma/cursor.cpp rma/kernels.cpp rma/stripe_guard.cpp)
target_link_libraries(farside_blocks PUBLIC farside_host)

add_library(farside_guest STATIC guest/line.cpp)
target_link_libraries(farside_guest PUBLIC farside_blocks)

# Everything else above base and host. It is a library of its own so that unit tests can reach
# what libfarside hides.
add_library(farside_core OBJECT
  transport/shm/inbox.cpp transport/shm/outbox.cpp
  transport/ucx/devices.cpp transport/ucx/loader.cpp
  messaging/backoff.cpp messaging/dispatcher.cpp messaging/engine.cpp messaging/helper_thread.cpp
  messaging/lease.cpp messaging/link.cpp messaging/message_log.cpp messaging/messenger.cpp
  messaging/network.cpp messaging/pipeline.cpp messaging/placement.cpp messaging/remote_inbox.cpp
  sync/collectives.cpp sync/membership.cpp sync/round_router.cpp sync/rounds.cpp sync/stamp.cpp
  memory/allocator.cpp memory/arena.cpp memory/segment_mapping.cpp memory/segment_table.cpp
  am/calls.cpp am/handler_lock.cpp am/packet_store.cpp am/post.cpp am/registry.cpp
  rma/block_records.cpp rma/layout_memory.cpp
  rma/mutex_queue.cpp rma/remote_memory.cpp rma/target.cpp
  team/attribute_table.cpp team/node_steps.cpp team/reducer.cpp team/reductions.cpp team/teams.cpp
  team/transfers.cpp
  guest/exposures.cpp guest/port.cpp
  array/array_access.cpp array/distribution.cpp array/geometry.cpp
  job/array_calls.cpp job/collective_calls.cpp job/exposing_calls.cpp job/last_words.cpp
  job/lifetime.cpp job/line_buffering.cpp job/memory_calls.cpp job/message_calls.cpp
  job/runtime.cpp job/tagged_calls.cpp job/team_calls.cpp job/waiting_calls.cpp)
target_link_libraries(farside_core PUBLIC farside_blocks)
target_compile_definitions(farside_core PRIVATE
  FARSIDE_UCX_MODULE="${ucx_module_folder}/${ucx_module_name}.so")
# Straight-line vectorising reads two fresh words with one load, which cannot be served from the
# store buffer and so waits for every earlier store to another core. And GCC's default bound on a
# file's growth leaves one-line functions on the fast paths as calls.
foreach(target farside_blocks farside_core)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition -fno-tree-slp-vectorize
    $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=400>)
endforeach()
set_source_files_properties(rma/kernels.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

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
  transport/ucx/endpoint.cpp transport/ucx/troubles.cpp transport/ucx/wire.cpp)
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
