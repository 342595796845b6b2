add_executable(exhibit exhibit.cpp)
target_link_libraries(exhibit PRIVATE Farside::farside)

foreach(name access cli gasnet harm heat transfers)
  farside_add_python_test(gateway ${name})
endforeach()
