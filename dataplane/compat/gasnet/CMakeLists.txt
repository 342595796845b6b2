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

# Installs the variables of `template`, whose names begin with `stem`, as <name>.mak in `folder` and
# as <package>.pc. The root gets lib<package>.so.
function(farside_install_fragment template stem name folder package)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${template})
  file(READ ${template} variables)
  string(CONFIGURE "${variables}" variables @ONLY)
  configure_file(conduit/fragment.mak.in ${name}.mak @ONLY)
  string(REGEX REPLACE " \\\${MANUAL_[A-Z]+}" "" variables "${variables}")
  configure_file(conduit/conduit.pc.in ${package}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.mak DESTINATION ${folder})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${package}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  farside_install_link(${root}/lib/lib${package}.so ${CMAKE_INSTALL_LIBDIR}/libfarside-gasnet.so main)
endfunction()

foreach(mode seq parsync par)
  string(TOUPPER ${mode} MODE)
  farside_install_fragment(conduit/variables.in GASNET farside-${mode} ${conduit}
    gasnet-farside-${mode})
endforeach()
set(modes seq par)
set(defines -DGASNETT_THREAD_SINGLE -DGASNETT_THREAD_SAFE)
foreach(mode TOOLS_DEFINES IN ZIP_LISTS modes defines)
  farside_install_fragment(conduit/tools.in GASNETTOOLS gasnet_tools-${mode}
    ${CMAKE_INSTALL_INCLUDEDIR}/farside-gasnet gasnet_tools-${mode})
endforeach()
farside_install_link(${root}/lib/pkgconfig ${CMAKE_INSTALL_LIBDIR}/pkgconfig main)
install(FILES conduit/gasnet_core.h DESTINATION ${conduit})
farside_install_link(${CMAKE_INSTALL_INCLUDEDIR}/farside-gasnet/farside-conduit ${conduit} main)

configure_file(conduit/gasnetrun.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gasnetrun_farside COPYONLY)
install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gasnetrun_farside TYPE BIN)
farside_install_link(${root}/bin/gasnetrun_farside ${CMAKE_INSTALL_BINDIR}/gasnetrun_farside main)
