add_executable(bench_floors floors.cpp)
target_link_libraries(bench_floors PRIVATE farside_base)
target_compile_options(bench_floors PRIVATE -march=native)

add_executable(bench_idle idle.cpp)
target_link_libraries(bench_idle PRIVATE Farside::farside)
