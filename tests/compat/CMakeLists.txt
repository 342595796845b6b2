# The compatibility layers' headers promise to work in strict C99.
function(farside_add_c_program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF UNITY_BUILD OFF)
  target_compile_definitions(${name} PRIVATE _DEFAULT_SOURCE)
  target_compile_options(${name} PRIVATE ${FARSIDE_LIGHT_OPTIMISATION} -Wpedantic -Wstrict-prototypes)
  add_dependencies(compat_test ${name})
  if(FARSIDE_SANITIZE)
    # The library takes the sanitizer's runtime for C++ from the program.
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  endif()
endfunction()

farside_add_service_test(compat_test armci_test.cpp gasnet_test.cpp gasnetex_test.cpp
  hosting_test.cpp)
target_compile_definitions(compat_test PRIVATE PROGRAMS="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_executable(hosting hosting.cpp)
target_link_libraries(hosting PRIVATE Farside::farside)
target_compile_options(hosting PRIVATE -O0)
add_dependencies(compat_test hosting)

if(NOT TARGET ucx::ucs)
  find_package(ucx CONFIG REQUIRED)
endif()
add_executable(shared_ucx shared_ucx.cpp)
target_link_libraries(shared_ucx PRIVATE Farside::farside ucx::ucs ${CMAKE_DL_LIBS})
target_compile_options(shared_ucx PRIVATE -O0)
set_target_properties(shared_ucx PROPERTIES ENABLE_EXPORTS ON CXX_VISIBILITY_PRESET default)
add_dependencies(compat_test shared_ucx)

foreach(mode SEQ PARSYNC PAR)
  farside_add_c_program(gasnet_suite_${mode}
    gasnet/barriers.c gasnet/collectives.c gasnet/main.c gasnet/messages.c gasnet/threads.c
    gasnet/transfers.c gasnet/vis.c)
  target_compile_definitions(gasnet_suite_${mode} PRIVATE GASNET_${mode}
    UNDER_TSAN=$<STREQUAL:${FARSIDE_SANITIZE},thread>)
  target_link_libraries(gasnet_suite_${mode} PRIVATE Farside::gasnet Threads::Threads)
endforeach()
target_compile_definitions(gasnet_suite_PARSYNC PRIVATE GASNET_SEGMENT_LARGE)

foreach(mode SEQ PAR)
  farside_add_c_program(gasnet_scenes_${mode} gasnet/scenes.c)
  target_compile_definitions(gasnet_scenes_${mode} PRIVATE GASNET_${mode})
  target_link_libraries(gasnet_scenes_${mode} PRIVATE Farside::gasnet Threads::Threads)
endforeach()

target_compile_options(gasnet_scenes_SEQ PRIVATE -g)

foreach(mode SEQ PAR)
  farside_add_c_program(gasnetex_suite_${mode}
    gasnetex/atomics.c gasnetex/collectives.c gasnetex/endpoints.c gasnetex/main.c
    gasnetex/messages.c gasnetex/teams.c gasnetex/threads.c gasnetex/transfers.c gasnetex/vis.c)
  target_compile_definitions(gasnetex_suite_${mode} PRIVATE GASNET_${mode})
  target_link_libraries(gasnetex_suite_${mode} PRIVATE Farside::gasnet Threads::Threads m)
endforeach()

farside_add_c_program(gasnetex_scenes gasnetex/scenes.c)
target_compile_definitions(gasnetex_scenes PRIVATE GASNET_SEQ)
target_compile_options(gasnetex_scenes PRIVATE -g)
target_link_libraries(gasnetex_scenes PRIVATE Farside::gasnet)

farside_add_c_program(gasnet_tools gasnet/tools.c)
target_link_libraries(gasnet_tools PRIVATE Farside::gasnet Threads::Threads)

farside_add_c_program(gasnet_eavesdropper gasnet/eavesdropper.c)
target_link_libraries(gasnet_eavesdropper PRIVATE Farside::gasnet)
set_target_properties(gasnet_eavesdropper PROPERTIES ENABLE_EXPORTS ON)

find_path(ARMCI_MPI_HEADERS armcix.h)
find_path(GA_HEADERS ga.h)
foreach(mpi openmpi mpich)
  find_program(MPIRUN_${mpi} mpirun.${mpi})
  target_compile_definitions(compat_test PRIVATE MPIRUN_${mpi}="${MPIRUN_${mpi}}")
  if(NOT MPIRUN_${mpi} OR NOT TARGET Farside::armci_${mpi})
    continue()
  endif()
  set(suite armci/groups.c armci/main.c armci/messages.c armci/synchronisation.c armci/transfers.c)
  farside_add_c_program(armci_suite_${mpi} ${suite})
  target_link_libraries(armci_suite_${mpi} PRIVATE Farside::armci_${mpi})
  farside_add_c_program(armci_scenes_${mpi} armci/scenes.c)
  target_link_libraries(armci_scenes_${mpi} PRIVATE Farside::armci_${mpi} Threads::Threads)

  if(ARMCI_MPI_HEADERS)
    farside_add_c_program(armci_relinked_${mpi} ${suite})
    target_include_directories(armci_relinked_${mpi} SYSTEM PRIVATE
      ${ARMCI_MPI_HEADERS} ${FARSIDE_${mpi}_INCLUDE_DIRS})
    target_link_libraries(armci_relinked_${mpi} PRIVATE
      $<TARGET_FILE:Farside::armci_${mpi}> ${FARSIDE_${mpi}_LDFLAGS})
    add_dependencies(armci_relinked_${mpi} farside_armci_${mpi})
    set_target_properties(armci_relinked_${mpi} PROPERTIES BUILD_RPATH ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  endif()

  find_library(GA_${mpi} ga-${mpi})
  find_library(SCALAPACK_${mpi} scalapack-${mpi})
  if(GA_HEADERS AND GA_${mpi} AND SCALAPACK_${mpi})
    farside_add_c_program(global_arrays_${mpi} armci/global_arrays.c)
    target_link_libraries(global_arrays_${mpi} PRIVATE
      ${GA_${mpi}} Farside::armci_${mpi} ${SCALAPACK_${mpi}} lapack blas gfortran m)
  endif()
endforeach()
