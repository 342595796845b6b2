if(NOT TARGET farside_native)
  return()
endif()

add_executable(python_partner partner.cpp)
target_link_libraries(python_partner PRIVATE Farside::farside)
target_compile_options(python_partner PRIVATE -O0)

foreach(name endings examples gateway mixed mpi4py suites)
  farside_add_python_test(python ${name})
endforeach()
