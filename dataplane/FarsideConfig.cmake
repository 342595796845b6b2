include("${CMAKE_CURRENT_LIST_DIR}/Farside.cmake")
# Each face has a folder, since a package of its own may bring it.
file(GLOB _farside_faces "${CMAKE_CURRENT_LIST_DIR}/*/Face.cmake")
foreach(_farside_face IN LISTS _farside_faces)
  include("${_farside_face}")
endforeach()
unset(_farside_faces)
