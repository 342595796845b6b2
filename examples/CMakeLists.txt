set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

foreach(example hello wordcount fock heat tasks)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE Farside::farside)
endforeach()
