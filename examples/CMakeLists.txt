set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
if(FARSIDE_SANITIZE)
  add_compile_options(-O1)
endif()

foreach(example hello wordcount fock heat tasks)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE Farside::farside)
endforeach()
