farside_add_layer(farside_gasnet PACKAGE farside-gasnet EXPORT gasnet HEADERS farside-gasnet
  DESCRIPTION "The GASNet-1 interface on Farside" COMPONENT main ROOT gasnet
  SOURCES barriers.cpp collectives.cpp debugging.cpp environment.cpp errors.cpp images.cpp
          leaving.cpp messages.cpp node_collective.cpp settings.cpp startup.cpp teams.cpp tools.cpp
          transfers.cpp variadic.cpp vis.cpp)

# What clients' makefiles and configure scripts look for in an install of GASNet, for the conduit
# `farside`.
set(conduit ${CMAKE_INSTALL_INCLUDEDIR}/farside-conduit)
set(root ${CMAKE_INSTALL_LIBDIR}/farside/gasnet)
file(RELATIVE_PATH conduit_to_lib
  ${CMAKE_INSTALL_FULL_INCLUDEDIR}/farside-conduit ${CMAKE_INSTALL_FULL_LIBDIR})
file(READ conduit/variables.in variables)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS conduit/variables.in)
foreach(mode seq parsync par)
  string(TOUPPER ${mode} MODE)
  string(CONFIGURE "${variables}" GASNET_VARIABLES @ONLY)
  configure_file(conduit/fragment.mak.in farside-${mode}.mak @ONLY)
  configure_file(conduit/conduit.pc.in gasnet-farside-${mode}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/farside-${mode}.mak DESTINATION ${conduit})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gasnet-farside-${mode}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
install(FILES conduit/gasnet_core.h DESTINATION ${conduit})
farside_install_link(${CMAKE_INSTALL_INCLUDEDIR}/farside-gasnet/farside-conduit ${conduit} main)

configure_file(conduit/gasnetrun.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gasnetrun_farside COPYONLY)
install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gasnetrun_farside TYPE BIN)
farside_install_link(${root}/bin/gasnetrun_farside ${CMAKE_INSTALL_BINDIR}/gasnetrun_farside main)
