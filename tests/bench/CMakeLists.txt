add_executable(bench_floors floors.cpp)
target_link_libraries(bench_floors PRIVATE farside_base)
target_compile_options(bench_floors PRIVATE -march=native)

add_executable(bench_idle idle.cpp)
target_link_libraries(bench_idle PRIVATE Farside::farside)

add_executable(bench_survival EXCLUDE_FROM_ALL survival.cpp)
target_link_libraries(bench_survival PRIVATE Farside::farside)

add_executable(bench_gateway EXCLUDE_FROM_ALL gateway_client.cpp)
target_link_libraries(bench_gateway PRIVATE farside_rpc)
target_link_options(bench_gateway PRIVATE LINKER:--as-needed)

add_library(bench_kernels STATIC whole/kernels.c)
add_executable(bench_whole whole/with_farside.cpp)
target_link_libraries(bench_whole PRIVATE Farside::farside bench_kernels)
# With no benchmark named, it only checks its results.
foreach(transport auto tcp)
  add_test(NAME WholePrograms.${transport} COMMAND ${CMAKE_COMMAND} -E env UCX_NET_DEVICES=lo
    FARSIDE_TRANSPORT=${transport} $<TARGET_FILE:farside_cli> run --bind none -n 4 $<TARGET_FILE:bench_whole>)
endforeach()
