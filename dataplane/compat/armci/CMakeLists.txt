# An MPI's handles are part of ARMCI's binary interface, so there is a library for each MPI.
set(mpis openmpi mpich)
set(mpi_packages ompi-c mpich)
foreach(mpi package IN ZIP_LISTS mpis mpi_packages)
  pkg_check_modules(FARSIDE_${mpi} QUIET ${package})
  if(NOT FARSIDE_${mpi}_FOUND)
    message(STATUS "No ARMCI library for ${mpi}: pkg-config does not find ${package}")
    continue()
  endif()
  set(target farside_armci_${mpi})
  farside_add_layer(${target} PACKAGE farside-armci-${mpi} EXPORT armci_${mpi} HEADERS farside-armci
    DESCRIPTION "The ARMCI interface on Farside, for programs that use ${mpi}" REQUIRES ${package}
    COMPONENT ${mpi} ROOT armci-${mpi}
    SOURCES groups.cpp memory.cpp messages.cpp spare_segments.cpp startup.cpp sync.cpp transfers.cpp
            waiting_call.cpp)
  target_include_directories(${target} SYSTEM PUBLIC ${FARSIDE_${mpi}_INCLUDE_DIRS})
  target_link_libraries(${target} PUBLIC ${FARSIDE_${mpi}_LINK_LIBRARIES})
  target_compile_definitions(${target} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  # NWChem and Global Arrays link with -LROOT/lib -larmci and no run path. That finds a linker script,
  # which names a library with no soname, and so the program records that library's whole path.
  add_library(${target}_by_path MODULE $<TARGET_OBJECTS:${target}>)
  target_link_libraries(${target}_by_path PRIVATE
    Farside::farside PkgConfig::libdw ${FARSIDE_${mpi}_LINK_LIBRARIES})
  farside_export_only(${target}_by_path ../exports.map)
  set_target_properties(${target}_by_path PROPERTIES OUTPUT_NAME armci-farside LINKER_LANGUAGE CXX
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${mpi}
    INSTALL_RPATH $ORIGIN/../../.. INSTALL_RPATH_USE_LINK_PATH ON)
  set(folder ${CMAKE_INSTALL_LIBDIR}/farside/armci-${mpi}/lib)
  install(TARGETS ${target}_by_path DESTINATION ${folder} COMPONENT ${mpi})
  # The second name is the one that Debian's ga-config gives.
  foreach(name armci armci-${mpi})
    install(FILES libarmci.ld RENAME lib${name}.so DESTINATION ${folder} COMPONENT ${mpi})
  endforeach()
endforeach()
