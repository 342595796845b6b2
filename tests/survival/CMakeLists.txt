add_executable(survivor checkpoints.cpp losses.cpp main.cpp)
target_link_libraries(survivor PRIVATE Farside::farside)
target_compile_options(survivor PRIVATE -O0)

add_executable(survivor_c survivor.c)
target_link_libraries(survivor_c PRIVATE Farside::farside)

foreach(name chaos checkpoints losses reports)
  farside_add_python_test(survival ${name} ${PROJECT_SOURCE_DIR}/tests/support/with-own-network.sh)
endforeach()
