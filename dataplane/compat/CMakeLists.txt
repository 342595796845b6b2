add_library(farside_compat OBJECT errors.cpp)
target_include_directories(farside_compat PUBLIC ..)
target_link_libraries(farside_compat PUBLIC Farside::farside)
# A face's call is little more than the call that it makes, so a second jump shows. The other flags
# are there for the reasons that the library has.
target_compile_options(farside_compat PUBLIC -fno-plt -fno-semantic-interposition
  -fno-tree-slp-vectorize $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=400>)

# A shared library for C programs: lib<package>.so, <package>.pc and Farside::<export>. The headers
# of this folder's include/ go to a folder of their own, since other packages have the same names.
function(farside_add_face target)
  cmake_parse_arguments(PARSE_ARGV 1 face "" "PACKAGE;EXPORT;HEADERS;DESCRIPTION;REQUIRES;COMPONENT"
    SOURCES)
  add_library(${target} SHARED ${face_SOURCES})
  add_library(Farside::${face_EXPORT} ALIAS ${target})
  target_link_libraries(${target} PRIVATE farside_compat)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/${face_HEADERS}>)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${face_PACKAGE} EXPORT_NAME ${face_EXPORT}
    VERSION ${PROJECT_VERSION} SOVERSION 0 INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/face.pc.in ${face_PACKAGE}.pc @ONLY)
  farside_export_only(${target} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  install(TARGETS ${target} EXPORT ${face_EXPORT} COMPONENT ${face_COMPONENT})
  install(EXPORT ${face_EXPORT} NAMESPACE Farside:: FILE Face.cmake
    DESTINATION ${package_folder}/${face_EXPORT} COMPONENT ${face_COMPONENT})
  install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/${face_HEADERS})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${face_PACKAGE}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT ${face_COMPONENT})
endfunction()

add_subdirectory(gasnet)
add_subdirectory(armci)
