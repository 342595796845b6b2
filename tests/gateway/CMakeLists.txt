add_executable(exhibit exhibit.cpp slow_confirmations.cpp)
target_link_libraries(exhibit PRIVATE Farside::farside)

add_executable(failing_disk failing_disk.cpp)


foreach(name access cli files gasnet harm heat numpy stopping transfers)
  farside_add_python_test(gateway ${name})
endforeach()
