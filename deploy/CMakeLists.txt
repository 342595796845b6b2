install(FILES completion/farside.bash RENAME farside
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(DIRECTORY systemd/ DESTINATION lib/systemd/system)

set(shared ${CMAKE_INSTALL_DATADIR}/farside)
install(DIRECTORY ../dashboards/grafana/ DESTINATION ${shared}/dashboards)
install(DIRECTORY ../dashboards/provisioning DESTINATION ${shared})
install(FILES prometheus/prometheus.yml ../dashboards/alerts.yml DESTINATION ${shared}/prometheus)
# Not the source tree's, into which somebody may have put a token.
file(CONFIGURE OUTPUT farside-token CONTENT "")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/farside-token DESTINATION ${shared}/prometheus)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

# The pages come from running the command.
if(NOT CMAKE_CROSSCOMPILING AND NOT FARSIDE_SANITIZE)
  set(pages ${CMAKE_CURRENT_BINARY_DIR}/man1)
  add_custom_command(OUTPUT man1.stamp
    COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/man/write-pages.sh $<TARGET_FILE:farside_cli>
            ${PROJECT_VERSION} ${pages}
    COMMAND ${CMAKE_COMMAND} -E touch man1.stamp
    DEPENDS farside_cli man/write-pages.sh man/page.awk
    COMMENT "Writing the man pages" VERBATIM)
  add_custom_target(farside_man_pages ALL DEPENDS man1.stamp)
  install(DIRECTORY ${pages} TYPE MAN OPTIONAL)
endif()

# Each ARMCI library is a package of its own, or Farside would depend on both MPIs.
set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_PACKAGE_CONTACT "The Farside project")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
# This strips the files, into a NAME-dbgsym package for each. CPACK_STRIP_FILES would leave it nothing.
set(CPACK_DEBIAN_DEBUGINFO_PACKAGE ON)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(CPACK_DEBIAN_MAIN_PACKAGE_NAME farside)
set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS "bash-completion, g++, man-db, pkgconf")
set(CPACK_DEBIAN_MAIN_DESCRIPTION "The farside command, the library and its headers, and gasnet.h.")
foreach(mpi openmpi mpich)
  string(TOUPPER ${mpi} MPI)
  set(CPACK_DEBIAN_${MPI}_PACKAGE_NAME farside-armci-${mpi})
  set(CPACK_DEBIAN_${MPI}_PACKAGE_DEPENDS "farside (= ${PROJECT_VERSION}), lib${mpi}-dev")
  set(CPACK_DEBIAN_${MPI}_DESCRIPTION "The ARMCI library for programs that use ${mpi}.")
endforeach()
get_cmake_property(CPACK_COMPONENTS_ALL COMPONENTS)
list(REMOVE_ITEM CPACK_COMPONENTS_ALL wheel)
include(CPack)
