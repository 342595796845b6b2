find_package(fmt CONFIG REQUIRED)

add_library(farside_bench STATIC
  array_benchmarks.cpp bench.cpp core_benchmarks.cpp stopwatch.cpp team_benchmarks.cpp)
target_link_libraries(farside_bench PRIVATE Farside::farside fmt::fmt)
# As a user's program is built, so that the inlined calls cost here what they cost there.
set_target_properties(farside_bench PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(farside_bench PRIVATE -fPIE)
