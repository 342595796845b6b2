farside_add_layer(farside_gasnet PACKAGE farside-gasnet EXPORT gasnet HEADERS farside-gasnet
  DESCRIPTION "The GASNet 1.8 interface on Farside" COMPONENT main
  SOURCES barriers.cpp environment.cpp errors.cpp leaving.cpp messages.cpp startup.cpp transfers.cpp)

# GASNet programs' makefiles include <conduit>-conduit/<conduit>-<mode>.mak.
file(RELATIVE_PATH conduit_to_lib
  ${CMAKE_INSTALL_FULL_INCLUDEDIR}/farside-conduit ${CMAKE_INSTALL_FULL_LIBDIR})
foreach(mode seq parsync par)
  string(TOUPPER ${mode} MODE)
  configure_file(conduit.mak.in farside-${mode}.mak @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/farside-${mode}.mak
    DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/farside-conduit)
endforeach()
