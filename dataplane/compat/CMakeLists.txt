# A shared library for C programs: lib<package>.so, <package>.pc and Farside::<export>. The headers
# of this folder's include/ go to a folder of their own, since other packages have the same names.
function(farside_add_layer target)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "PACKAGE;EXPORT;HEADERS;DESCRIPTION;REQUIRES;COMPONENT"
    SOURCES)
  add_library(${target} SHARED ${layer_SOURCES})
  add_library(Farside::${layer_EXPORT} ALIAS ${target})
  target_link_libraries(${target} PRIVATE Farside::farside)
  # A layer's call is little more than the call that it makes, so a second jump shows.
  target_compile_options(${target} PRIVATE -fno-plt ${fast_path_options})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/dataplane PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/${layer_HEADERS}>)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${layer_PACKAGE} EXPORT_NAME ${layer_EXPORT}
    VERSION ${PROJECT_VERSION} SOVERSION 0 INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/layer.pc.in ${layer_PACKAGE}.pc @ONLY)
  farside_export_only(${target} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  install(TARGETS ${target} EXPORT ${layer_EXPORT} COMPONENT ${layer_COMPONENT})
  install(EXPORT ${layer_EXPORT} NAMESPACE Farside:: FILE Layer.cmake
    DESTINATION ${package_folder}/${layer_EXPORT} COMPONENT ${layer_COMPONENT})
  install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/${layer_HEADERS})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${layer_PACKAGE}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT ${layer_COMPONENT})
endfunction()

add_subdirectory(gasnet)
add_subdirectory(armci)
