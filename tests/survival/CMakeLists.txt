add_executable(survivor checkpoints.cpp losses.cpp main.cpp)
target_link_libraries(survivor PRIVATE Farside::farside)
target_compile_options(survivor PRIVATE -O0)

add_executable(survivor_c survivor.c)
target_link_libraries(survivor_c PRIVATE Farside::farside)
# A sanitizer's runtime for C lacks what the library needs.
set_target_properties(survivor_c PROPERTIES LINKER_LANGUAGE CXX)

foreach(name chaos checkpoints losses reports)
  farside_add_python_test(survival ${name} ${PROJECT_SOURCE_DIR}/tests/support/with-own-network.sh)
endforeach()

# The manual's sample.
set(manual ${PROJECT_SOURCE_DIR}/docs/recovery.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manual})
file(READ ${manual} text)
string(REGEX REPLACE ".*```cpp\n([^`]*)```.*" "\\1" text "${text}")
file(CONFIGURE OUTPUT count.cpp CONTENT "@text@" @ONLY)
add_executable(survivor_count ${CMAKE_CURRENT_BINARY_DIR}/count.cpp)
target_link_libraries(survivor_count PRIVATE Farside::farside)
target_compile_options(survivor_count PRIVATE -O0)
