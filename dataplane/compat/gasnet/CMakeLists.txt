farside_add_layer(farside_gasnet PACKAGE farside-gasnet EXPORT gasnet HEADERS farside-gasnet
  DESCRIPTION "GASNet-EX and GASNet-1 on Farside" COMPONENT main ROOT gasnet
  VARIABLES "gex_root=\${libdir}/farside/gasnetex"
  SOURCES barriers.cpp collectives.cpp debugging.cpp environment.cpp errors.cpp events.cpp
          handlers.cpp images.cpp layouts.cpp leaving.cpp messages.cpp node_collective.cpp
          polling.cpp sending.cpp settings.cpp startup.cpp teams.cpp tools.cpp topology.cpp
          transfers.cpp variadic.cpp vis.cpp waiting_call.cpp
          ex/atomics.cpp ex/collectives.cpp ex/endpoints.cpp ex/messages.cpp ex/negotiated.cpp
          ex/rma.cpp ex/segments.cpp ex/teams.cpp ex/types.cpp ex/vis.cpp ex/vis_text.cpp)
# A client's build may load it through a link in one of the roots below.
set_property(TARGET farside_gasnet APPEND PROPERTY INSTALL_RPATH $ORIGIN/../../..)

# What clients' makefiles and configure scripts look for in an install of GASNet. The root `gasnet`
# has the conduit `farside`. The root `gasnetex` has `udp` and `smp`, for clients that know only
# GASNet's own names.
set(roots ${CMAKE_INSTALL_LIBDIR}/farside)
set(library ${CMAKE_INSTALL_LIBDIR}/libfarside-gasnet.so)

# Writes `template` to `folder`/`file`, with the ways from there to the headers and the libraries.
function(farside_install_located template folder file)
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE full)
  file(RELATIVE_PATH to_include ${full} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  file(RELATIVE_PATH to_lib ${full} ${CMAKE_INSTALL_FULL_LIBDIR})
  configure_file(${template} ${file} @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${file} DESTINATION ${folder})
endfunction()

# Installs the variables of `template`, whose names begin with `stem`, as <name>.mak in `folder` and
# as <package>.pc in `pc_folder`. The folder `root` of the roots gets lib<package>.so.
function(farside_install_fragment template stem name folder package)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${template})
  file(READ ${template} variables)
  string(CONFIGURE "${variables}" variables @ONLY)
  farside_install_located(conduit/fragment.mak.in ${folder} ${name}.mak)
  string(REGEX REPLACE " \\\${MANUAL_[A-Z]+}" "" variables "${variables}")
  farside_install_located(conduit/conduit.pc.in ${pc_folder} ${package}.pc)
  farside_install_link(${roots}/${root}/lib/lib${package}.so ${library} main)
endfunction()

function(farside_install_conduit conduit folder)
  string(TOUPPER ${conduit} CONDUIT)
  foreach(mode seq parsync par)
    string(TOUPPER ${mode} MODE)
    farside_install_fragment(conduit/variables.in GASNET ${conduit}-${mode} ${folder}
      gasnet-${conduit}-${mode})
  endforeach()
  install(FILES conduit/gasnet_core.h DESTINATION ${folder})
endfunction()

set(root gasnet)
set(pc_folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/farside-gasnet)
farside_install_conduit(farside ${CMAKE_INSTALL_INCLUDEDIR}/farside-conduit)
farside_install_link(${headers}/farside-conduit ${CMAKE_INSTALL_INCLUDEDIR}/farside-conduit main)
set(modes seq par)
set(defines -DGASNETT_THREAD_SINGLE -DGASNETT_THREAD_SAFE)
foreach(mode TOOLS_DEFINES IN ZIP_LISTS modes defines)
  farside_install_fragment(conduit/tools.in GASNETTOOLS gasnet_tools-${mode} ${headers}
    gasnet_tools-${mode})
endforeach()
farside_install_link(${roots}/gasnet/lib/pkgconfig ${pc_folder} main)

set(root gasnetex)
set(pc_folder ${roots}/gasnetex/lib/pkgconfig)
foreach(conduit udp smp)
  farside_install_conduit(${conduit} ${roots}/gasnetex/include/${conduit}-conduit)
endforeach()
install(PROGRAMS conduit/config.status.sh RENAME config.status DESTINATION ${roots}/gasnetex/include)
file(GLOB header_names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/include include/*.h)
foreach(name IN LISTS header_names)
  farside_install_link(${roots}/gasnetex/include/${name} ${headers}/${name} main)
endforeach()

set(launcher ${CMAKE_INSTALL_BINDIR}/gasnetrun_farside)
configure_file(conduit/gasnetrun.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gasnetrun_farside COPYONLY)
install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gasnetrun_farside TYPE BIN)
farside_install_link(${roots}/gasnet/bin/gasnetrun_farside ${launcher} main)
farside_install_link(${roots}/gasnetex/bin/amudprun ${launcher} main)
foreach(root gasnet gasnetex)
  farside_install_link(${roots}/${root}/lib/libfarside-gasnet.so.0 ${library}.0 main)
endforeach()
