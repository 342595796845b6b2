add_executable(c_ranks ranks.c)
target_link_libraries(c_ranks PRIVATE Farside::farside)
# Only the C++ driver links all of a sanitizer's runtime.
set_target_properties(c_ranks PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF LINKER_LANGUAGE CXX)
target_compile_options(c_ranks PRIVATE -Wpedantic)
farside_add_python_test(c ranks)

# These build programs as a user does, with no sanitizer.
if(NOT FARSIDE_SANITIZE)
  farside_add_python_test(c interface)
endif()
