include("${CMAKE_CURRENT_LIST_DIR}/Farside.cmake")
# Each compatibility layer has a folder, since a package of its own may bring it.
file(GLOB _farside_layers "${CMAKE_CURRENT_LIST_DIR}/*/Layer.cmake")
foreach(_farside_layer IN LISTS _farside_layers)
  include("${_farside_layer}")
endforeach()
unset(_farside_layers)
