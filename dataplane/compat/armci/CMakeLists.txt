# An MPI's handles are part of ARMCI's binary interface, so there is a library for each MPI.
find_package(PkgConfig)
set(mpis openmpi mpich)
set(mpi_packages ompi-c mpich)
foreach(mpi package IN ZIP_LISTS mpis mpi_packages)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(FARSIDE_${mpi} QUIET ${package})
  endif()
  if(NOT FARSIDE_${mpi}_FOUND)
    message(STATUS "No ARMCI library for ${mpi}: pkg-config does not find ${package}")
    continue()
  endif()
  set(target farside_armci_${mpi})
  farside_add_face(${target} PACKAGE farside-armci-${mpi} EXPORT armci_${mpi} HEADERS farside-armci
    DESCRIPTION "The ARMCI interface on Farside, for programs that use ${mpi}" REQUIRES ${package}
    COMPONENT ${mpi} SOURCES groups.cpp memory.cpp messages.cpp startup.cpp sync.cpp transfers.cpp)
  target_include_directories(${target} SYSTEM PUBLIC ${FARSIDE_${mpi}_INCLUDE_DIRS})
  target_link_libraries(${target} PUBLIC ${FARSIDE_${mpi}_LINK_LIBRARIES})
  target_compile_definitions(${target} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  # The files are small beside the headers that they share.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endforeach()
