add_executable(all_to_all all_to_all.cpp)
target_link_libraries(all_to_all PRIVATE Farside::farside)

add_executable(project_test footprint_test.cpp install_test.cpp sources_test.cpp)
target_link_libraries(project_test PRIVATE farside_test_support GTest::gtest_main)
target_compile_options(project_test PRIVATE ${FARSIDE_LIGHT_OPTIMISATION})
target_compile_definitions(project_test PRIVATE
  SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" BUILD_FOLDER="${PROJECT_BINARY_DIR}"
  CMAKE_PROGRAM="${CMAKE_COMMAND}" GENERATOR="${CMAKE_GENERATOR}" COMPILER="${CMAKE_CXX_COMPILER}"
  C_COMPILER="${CMAKE_C_COMPILER}"
  BIN_FOLDER="${CMAKE_INSTALL_BINDIR}" LIB_FOLDER="${CMAKE_INSTALL_LIBDIR}"
  LIBRARY="$<TARGET_FILE:farside>" ALL_TO_ALL="$<TARGET_FILE:all_to_all>")
add_dependencies(project_test all_to_all)
gtest_discover_tests(project_test DISCOVERY_MODE PRE_TEST)

add_executable(fast_paths fast_paths.cpp)
target_link_libraries(fast_paths PRIVATE Farside::farside)
set_target_properties(fast_paths PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(fast_paths PRIVATE -fPIE)
string(REGEX MATCH "^[0-9]+" major ${CMAKE_CXX_COMPILER_VERSION})
farside_add_python_test(project instructions env
  "TOOLCHAIN=${CMAKE_CXX_COMPILER_ID} ${major} ${CMAKE_SYSTEM_PROCESSOR} $<CONFIG>")

# A sanitizer has its own memcpy.
if(NOT FARSIDE_SANITIZE)
  add_executable(network_costs network_costs.cpp)
  target_link_libraries(network_costs PRIVATE Farside::farside ${CMAKE_DL_LIBS})
  set_target_properties(network_costs PROPERTIES ENABLE_EXPORTS ON CXX_VISIBILITY_PRESET default
    INTERPROCEDURAL_OPTIMIZATION OFF)
  farside_add_python_test(project network_costs)
endif()

add_executable(skipping_test skipping_test.cpp)
target_link_libraries(skipping_test PRIVATE GTest::gtest_main)
target_compile_options(skipping_test PRIVATE -O0)
farside_add_python_test(project skips)
