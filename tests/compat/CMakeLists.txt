# The faces' headers promise to work in strict C99.
function(farside_add_c_program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_compile_definitions(${name} PRIVATE _POSIX_C_SOURCE=200809L)
  target_compile_options(${name} PRIVATE -O1 -Wpedantic -Wstrict-prototypes)
  add_dependencies(compat_test ${name})
endfunction()

farside_add_service_test(compat_test gasnet_test.cpp hosting_test.cpp)
target_compile_definitions(compat_test PRIVATE PROGRAMS="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_executable(hosting hosting.cpp)
target_link_libraries(hosting PRIVATE Farside::farside)
target_compile_options(hosting PRIVATE -O0)
add_dependencies(compat_test hosting)

foreach(mode SEQ PARSYNC PAR)
  farside_add_c_program(gasnet_suite_${mode}
    gasnet/barriers.c gasnet/main.c gasnet/messages.c gasnet/threads.c gasnet/transfers.c)
  target_compile_definitions(gasnet_suite_${mode} PRIVATE GASNET_${mode})
  target_link_libraries(gasnet_suite_${mode} PRIVATE Farside::gasnet Threads::Threads)
endforeach()
target_compile_definitions(gasnet_suite_PARSYNC PRIVATE GASNET_SEGMENT_LARGE)

foreach(mode SEQ PAR)
  farside_add_c_program(gasnet_scenes_${mode} gasnet/scenes.c)
  target_compile_definitions(gasnet_scenes_${mode} PRIVATE GASNET_${mode})
  target_link_libraries(gasnet_scenes_${mode} PRIVATE Farside::gasnet Threads::Threads)
endforeach()
