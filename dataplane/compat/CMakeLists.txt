find_package(PkgConfig REQUIRED)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET GLOBAL libdw)

# Installs `link`, a symbolic link to `target`. Both are relative to the prefix.
function(farside_install_link link target component)
  cmake_path(GET link PARENT_PATH folder)
  cmake_path(GET link FILENAME name)
  cmake_path(RELATIVE_PATH target BASE_DIRECTORY ${folder})
  string(MAKE_C_IDENTIFIER ${link} staged)
  set(staged ${CMAKE_CURRENT_BINARY_DIR}/links/${staged})
  file(MAKE_DIRECTORY ${staged})
  file(CREATE_LINK ${target} ${staged}/${name} SYMBOLIC)
  install(DIRECTORY ${staged}/ DESTINATION ${folder} COMPONENT ${component})
endfunction()

# A shared library for C programs: lib<package>.so, <package>.pc and Farside::<export>. The headers
# of this folder's include/ go to a folder of their own, since other packages have the same names.
# lib/farside/<root> has the shape of the other package's own prefix, for clients' build systems.
function(farside_add_layer target)
  cmake_parse_arguments(PARSE_ARGV 1 layer ""
    "PACKAGE;EXPORT;HEADERS;DESCRIPTION;REQUIRES;COMPONENT;ROOT;VARIABLES" SOURCES)
  add_library(${target} SHARED ${layer_SOURCES} ../call_stack.cpp ../symbols.cpp)
  add_library(Farside::${layer_EXPORT} ALIAS ${target})
  target_link_libraries(${target} PRIVATE Farside::farside PkgConfig::libdw)
  # A layer's call is little more than the call that it makes, so a second jump shows.
  target_compile_options(${target} PRIVATE -fno-plt ${fast_path_options})
  # An entry point keeps its frame, so that `farside why` can name it.
  target_compile_options(${target} PRIVATE -fno-optimize-sibling-calls)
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
  farside_install_link(${CMAKE_INSTALL_LIBDIR}/farside/${layer_ROOT}/include
    ${CMAKE_INSTALL_INCLUDEDIR}/${layer_HEADERS} ${layer_COMPONENT})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${layer_PACKAGE}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT ${layer_COMPONENT})
endfunction()

add_subdirectory(gasnet)
add_subdirectory(armci)
