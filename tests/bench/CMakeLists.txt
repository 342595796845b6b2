add_executable(bench_floors floors.cpp)
target_link_libraries(bench_floors PRIVATE farside_base)
target_compile_options(bench_floors PRIVATE -march=native)

add_executable(bench_idle idle.cpp)
target_link_libraries(bench_idle PRIVATE Farside::farside)

add_executable(bench_gateway EXCLUDE_FROM_ALL gateway_client.cpp)
target_link_libraries(bench_gateway PRIVATE farside_rpc)
target_link_options(bench_gateway PRIVATE LINKER:--as-needed)
